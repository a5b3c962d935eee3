import { writeSync } from "node:fs";
import { Socket } from "node:net";
import { CHANNEL_FD, Channel } from "@onetake/wire";
import { chromium } from "playwright-core";
import { EXECUTOR_OUT_FD, joinEnds } from "../executor-protocol.ts";
import type { Supervisor } from "./connection.ts";
import { Executor } from "./executor.ts";
import { tiePlaywrightToScopes } from "./playwright-internals.ts";
import { tieNodeToScopes } from "./scope.ts";

const { exit } = process;

function writeAll(chunk: Buffer): void {
  for (let written = 0; written < chunk.length; )
    written += writeSync(EXECUTOR_OUT_FD, chunk, written);
}

tieNodeToScopes();
tiePlaywrightToScopes(chromium);

new Executor((handlers) => {
  const input = new Socket({ fd: CHANNEL_FD, writable: false });
  const supervisor: Supervisor = new Channel(joinEnds(input, writeAll), handlers);
  void supervisor.closed.then(() => exit(1));
  return supervisor;
});
