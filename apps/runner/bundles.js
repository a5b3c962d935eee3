/** A sandbox sees `dist/runner` and the packages that stay external, and nothing else of ours. */
export const runnerBundles = {
  entryPoints: {
    supervisor: "apps/runner/src/supervisor/main.ts",
    executor: "apps/runner/src/executor/main.ts",
  },
  outdir: "dist/runner",
};
