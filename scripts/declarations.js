// Writes the type declarations of the package's entry point into dist/types.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";

const OUT = "dist/types";
const WORKSPACE_IMPORT = /"@onetake\/([a-z]+)"/g;

execFileSync("node_modules/.bin/tsc", ["-p", "tsconfig.package.json"], { stdio: "inherit" });

rmSync(join(OUT, "apps/cli/src/server"), { recursive: true });

// The workspaces are not published, so their names become paths.
for (const name of readdirSync(OUT, { recursive: true }).filter((path) => path.endsWith(".ts"))) {
  const file = join(OUT, name);
  const pathTo = (lib) => relative(dirname(file), join(OUT, "libs", lib, "src/index.ts"));
  const text = readFileSync(file, "utf8").replace(
    WORKSPACE_IMPORT,
    (_, lib) => `"./${pathTo(lib)}"`,
  );
  writeFileSync(file, text);
}
