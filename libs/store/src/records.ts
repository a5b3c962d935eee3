import { randomUUID } from "node:crypto";
import type { CallKind, CallState, RefusalCode } from "@onetake/contract";

const NEWLINE = 0x0a;

/** Senders mint ids, so that a command that is sent twice names the same thing twice. */
export function mintId(kind: "call" | "ses" | "wrk" | "blob" | "req"): string {
  return `${kind}_${randomUUID().replaceAll("-", "")}`;
}

export interface Blob {
  id: string;
  size: number;
  chunks: number;
}

export type StopReason =
  "cancelled" | "abandoned" | "reset" | "session_deleted" | "executor_deleted";

/** The fields of a call's record that are read outside Lua. Times are Redis's, in milliseconds. */
export interface CallRecord {
  id: string;
  tenant: string;
  kind: CallKind;
  class: "waiting" | "async";
  state: CallState;
  created_at: number;
  replays: number;
  idempotency_key?: string;
  session?: string;
  session_name?: string;
  lane?: string;
  released_because?: RefusalCode;
}

export interface StartedCall extends CallRecord {
  worker: string;
  token: number;
  timeout_ms: number;
  queued_at: number;
  started_at: number;
  generation?: number;
  restored?: true;
}

export interface SessionRecord {
  id: string;
  epoch: number;
  owner?: string;
  created_at: number;
  last_used_at: number;
  deleted_at?: number;
  /** cjson writes an empty list as an empty object. */
  pending: { id: string; lane: string; state: CallState }[] | Record<string, never>;
  executors: Record<string, { created_at: number; last_used_at: number }>;
}

/** Tells a worker that a call may be ready to start. Without `worker` it is for the shared queue. */
export interface Job {
  call: string;
  session?: string;
  lane?: string;
  worker?: string;
}

/** What is published when a call ends. */
export interface News {
  kind: CallKind;
  released_because?: RefusalCode;
  outcome?: string;
  queued_ms?: number;
  duration_ms?: number;
  /** Comes along if it is small. */
  answer?: Buffer;
}

export function isoTime(ms: number): string {
  return new Date(ms).toISOString();
}

/** Wake-ups and stored steps are a line of JSON, and then bytes if there are any. */
export function splitLine(bytes: Buffer): [head: string, rest: Buffer | undefined] {
  const end = bytes.indexOf(NEWLINE);
  return [
    bytes.toString("utf8", 0, end),
    end + 1 < bytes.length ? bytes.subarray(end + 1) : undefined,
  ];
}
