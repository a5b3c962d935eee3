export * from "./keys.ts";
export * from "./subscriber.ts";
export * from "./waiting-room.ts";
