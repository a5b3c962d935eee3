import { readFileSync } from "node:fs";

/** The product's own table of programs, and its way of finding them. */
export async function loadPrograms() {
  const { transform } = await import("esbuild");
  const source = readFileSync(new URL("../libs/process/src/programs.ts", import.meta.url), "utf8");
  const { code } = await transform(source, { loader: "ts" });
  return import(`data:text/javascript,${encodeURIComponent(code)}`);
}
