import { defineConfig } from "vitest/config";
import { luaModule } from "./scripts/lua.js";

export default defineConfig({
  plugins: [{ name: "lua", load: (path) => (path.endsWith(".lua") ? luaModule(path) : null) }],
  test: {
    include: ["{apps,libs}/*/src/**/*.test.ts", "test/**/*.test.ts"],
    globalSetup: "test/fixtures/global-setup.ts",
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 20_000, interval: 25 } },
    maxWorkers: 2,
  },
});
