export * from "./child.ts";
export * from "./folder-lock.ts";
export * from "./programs.ts";
export * from "./short-path.ts";
