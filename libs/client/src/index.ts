export type {
  AcceptedCall,
  ActionAnswer,
  Attempt,
  BatchAnswer,
  CallAnswer,
  CallState,
  CallStatus,
  Dispatched,
  Durability,
  ExecuteAnswer,
  Executor,
  FailureCode,
  HistoryEntry,
  ReplAnswer,
  ReplayAnswer,
  ReplContent,
  Session,
  SessionOptions,
  StepInput,
  StepResult,
  StorageState,
  StoredFile,
  WorkerInfo,
} from "@onetake/contract";
export { RETRY_DEFAULTS } from "@onetake/contract";
export type { BrowserSession, SessionFiles } from "./browser-session.ts";
export type { Answer, CallOptions, Executed } from "./caller.ts";
export type { Calls, HistoryQuery } from "./calls.ts";
export { Client } from "./client.ts";
export type { Code, Scope } from "./code.ts";
export { CallError, OnetakeError, RequestError, type RequestErrorCode } from "./errors.ts";
export type { Sessions, SessionsQuery } from "./sessions.ts";
export { type Connection, type ListPage, RECONNECT_DEFAULTS } from "./transport.ts";
