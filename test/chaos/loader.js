// With `node --import`, lets Node 20 run the TypeScript and Lua sources as they are.
import { readFile } from "node:fs/promises";
import { register } from "node:module";
import { fileURLToPath } from "node:url";
import { isMainThread } from "node:worker_threads";
import { transform } from "esbuild";
import { luaModule } from "../../scripts/lua.js";

if (isMainThread) register(import.meta.url);

export async function load(url, context, nextLoad) {
  const asModule = (source) => ({ format: "module", source, shortCircuit: true });
  if (url.endsWith(".lua")) return asModule(luaModule(fileURLToPath(url)));
  if (!url.endsWith(".ts")) return nextLoad(url, context);
  const source = await readFile(new URL(url), "utf8");
  return asModule((await transform(source, { loader: "ts", target: "node20.19" })).code);
}
