import { randomBytes } from "node:crypto";

/** The name asked for, with an extension that tells its type, or else one that no file has yet. */
export function outputName(asked: string | undefined, stem: string, extensions: string[]): string {
  const time = new Date().toISOString().replace(/[-:]|\..*/g, "");
  const name = asked ?? `${stem}-${time}-${randomBytes(3).toString("hex")}`;
  const isTyped = extensions.some((extension) => name.toLowerCase().endsWith(`.${extension}`));
  return isTyped ? name : `${name}.${extensions[0]}`;
}
