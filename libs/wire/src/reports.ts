import {
  attempt,
  droppedFile,
  executeFields,
  failure,
  isFileName,
  replFields,
} from "@onetake/contract";
import { z } from "zod";

// Everything here comes out of a sandbox, so a worker parses it before use.

const names = z.array(z.string().max(4096));

/** Which of the changes that were told of while a call ran may be its own, and its own troubles. */
const ownChanges = z.object({
  state: z.boolean(),
  /** The answer could not wait for the browser's state to be read. */
  isStateOverdue: z.boolean(),
  /** Set where it cannot have changed any other file. */
  onlyFiles: names.optional(),
  othersDownloads: names,
  unfinishedDownloads: names,
});

export const report = z.object({
  failure: failure.optional(),
  execute: executeFields.optional(),
  repl: replFields.optional(),
  /** Of the step that failed. Its own `dispatched` is the failure's. */
  failedStep: z.object({ attempts: z.array(attempt), snapshot: z.string().optional() }).optional(),
  /** Absent where all of them may be, and it had no trouble. */
  own: ownChanges.optional(),
  /** The lane needs no `prepare` before its next call. */
  laneReady: z.boolean(),
  /** The sandbox must not run another call: its browser died, or a throwaway call left something behind. */
  spent: z.boolean().optional(),
  /** A `close` step ran. */
  wantsSleep: z.boolean().optional(),
  /** How much longer the session's live captures may run, if it has any. */
  captureMs: z.number().min(0).optional(),
});
export type Report = z.output<typeof report>;

const fileName = z.string().refine(isFileName);

export const changes = z.object({
  /** Parts of the saved state that are new or different. */
  parts: z.array(z.object({ name: z.string().max(4096), size: z.int().min(0) })),
  removedParts: z.array(z.string().max(4096)),
  /** Files of the working folder that are new or different. */
  files: z.array(fileName),
  removedFiles: z.array(fileName),
  droppedFiles: z.array(droppedFile),
  /** What changed and cannot be kept, each as a phrase such as "a CryptoKey in IndexedDB at https://…". */
  unsaved: z.array(z.string().max(1024)),
});
export type Changes = z.output<typeof changes>;

/** One completed step, of an action, a batch or a replay. */
export const stepProgress = z.object({
  callId: z.string(),
  step: z.int().min(1),
  attempts: z.array(attempt),
  durationMs: z.number(),
});
export type StepProgress = z.output<typeof stepProgress>;
