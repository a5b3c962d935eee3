export * from "./channel.ts";
export * from "./protocol.ts";
export * from "./reports.ts";
