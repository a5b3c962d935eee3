import { rm } from "node:fs/promises";
import { build } from "esbuild";
import { dashboardBundles } from "../apps/dashboard/bundles.js";
import { runnerBundles } from "../apps/runner/bundles.js";
import manifest from "../package.json" with { type: "json" };
import { luaModule } from "./lua.js";

const lua = {
  name: "lua",
  setup(bundler) {
    bundler.onLoad({ filter: /\.lua$/ }, ({ path }) => ({ contents: luaModule(path) }));
  },
};

/** Bundled, since finding and loading their files would slow each start. */
const LOADED_BY_EVERY_COMMAND = ["commander", "env-paths"];

const forNode = {
  bundle: true,
  platform: "node",
  target: "node20.19",
  format: "esm",
  external: Object.keys(manifest.dependencies),
  outdir: "dist",
  plugins: [lua],
  logLevel: "warning",
};

await rm("dist", { recursive: true, force: true });
await Promise.all([
  build({
    ...forNode,
    entryPoints: { cli: "apps/cli/src/main.ts", index: "apps/cli/src/index.ts" },
    splitting: true,
    external: forNode.external.filter((name) => !LOADED_BY_EVERY_COMMAND.includes(name)),
    // Commander is CommonJS, and requires nothing but Node's own modules.
    banner: { js: "const require = process.getBuiltinModule;" },
  }),
  build({ ...forNode, entryPoints: { watchdog: "apps/worker/src/sandbox/watchdog-main.ts" } }),
  build({ ...forNode, ...runnerBundles }),
  build(dashboardBundles),
]);
