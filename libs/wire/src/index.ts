export * from "./channel.ts";
export { NO_BYTES } from "./frames.ts";
export * from "./protocol.ts";
export * from "./reports.ts";
