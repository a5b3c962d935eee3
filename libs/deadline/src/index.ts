export * from "./deadline.ts";
export * from "./loop.ts";
export * from "./retry.ts";
export * from "./serial.ts";
export * from "./waits.ts";
