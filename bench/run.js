// Node 20 cannot run TypeScript, and the benchmark shares the tests' fixtures, so it is bundled first.
import { build } from "esbuild";

await build({
  entryPoints: [`${import.meta.dirname}/src/main.ts`],
  outdir: `${import.meta.dirname}/dist`,
  bundle: true,
  platform: "node",
  format: "esm",
  external: [
    "playwright-core",
    "ioredis",
    "undici",
    "vitest",
    "testcontainers",
    "@modelcontextprotocol/sdk",
  ],
});
await import("./dist/main.js");
