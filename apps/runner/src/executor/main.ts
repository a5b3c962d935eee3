import { writeSync } from "node:fs";
import { Channel } from "@onetake/wire";
import { chromium } from "playwright-core";
import { openChannelSocket } from "../channel-socket.ts";
import { EXECUTOR_OUT_FD } from "../executor-protocol.ts";
import { skipUnheardHooks } from "../playwright/call-hooks.ts";
import { tiePlaywrightToScopes } from "../playwright/scoping.ts";
import type { Supervisor } from "./connection.ts";
import { Executor } from "./executor.ts";
import { tieNodeToScopes } from "./scope.ts";

const { exit } = process;

function writeAll(chunk: Buffer): void {
  for (let written = 0; written < chunk.length; )
    written += writeSync(EXECUTOR_OUT_FD, chunk, written);
}

tieNodeToScopes();
tiePlaywrightToScopes(chromium);
skipUnheardHooks(chromium);

new Executor((handlers) => {
  const supervisor: Supervisor = new Channel(openChannelSocket(), handlers, { write: writeAll });
  void supervisor.closed.then(() => exit(1));
  return supervisor;
});
