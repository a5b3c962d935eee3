/// <reference path="./lua.d.ts" />

export type { CompletedStep, Ending, Kept } from "./answer.ts";
export { BlobGone } from "./blobs.ts";
export type { CallRequest, Refused, StoredCall } from "./calls.ts";
export type { Address, RedisTarget, StoreConfig } from "./config.ts";
export { StoreUnavailable } from "./connection.ts";
export { type Folder, fileUrl } from "./files.ts";
export type { FleetView } from "./fleet.ts";
export { UnsuitableRedis, whyItMayEvict, whyTooOld } from "./health.ts";
export { inspectRedis } from "./inspection.ts";
export type { Consumer } from "./jobs.ts";
export type { Page } from "./paging.ts";
export type { GiveUpReason, Placement, StateChanges, Turn } from "./placements.ts";
export type { Question } from "./questions.ts";
export {
  type Blob,
  type Job,
  mintId,
  type News,
  type StartedCall,
  type StopReason,
} from "./records.ts";
export type { Aftermath, Start, Ticket } from "./runs.ts";
export type { FoundSession, SessionBrowser } from "./sessions.ts";
export { Store } from "./store.ts";
