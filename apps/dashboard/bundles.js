/** What the API serves under `/assets`. */
export const dashboardBundles = {
  entryPoints: {
    dashboard: "apps/dashboard/src/main.tsx",
    reference: "apps/dashboard/src/reference/main.tsx",
    style: "apps/dashboard/src/styles/index.css",
    icon: "apps/dashboard/src/icon.svg",
  },
  loader: { ".svg": "copy" },
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome123", "firefox120", "safari17.5"],
  outdir: "dist/assets",
  logLevel: "warning",
};
