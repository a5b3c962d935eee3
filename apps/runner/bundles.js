import { writeFile } from "node:fs/promises";

const outdir = "dist/runner";

/** CommonJS starts faster and in less memory, and can load a library at its first use. */
const markAsCommonJs = {
  name: "commonjs",
  setup(bundler) {
    bundler.onEnd(() => writeFile(`${outdir}/package.json`, '{ "type": "commonjs" }\n'));
  },
};

/** A sandbox sees `dist/runner` and the packages that stay external, and nothing else of ours. */
export const runnerBundles = {
  entryPoints: {
    supervisor: "apps/runner/src/supervisor/main.ts",
    executor: "apps/runner/src/executor/main.ts",
  },
  outdir,
  format: "cjs",
  external: ["playwright-core"],
  plugins: [markAsCommonJs],
};
