import { closeSync, mkdirSync } from "node:fs";
import { connect } from "node:net";
import { join, resolve } from "node:path";
import { Deadline, sleep } from "@onetake/deadline";
import {
  Child,
  type Exit,
  findProgram,
  howToGet,
  removeShortPath,
  shortPathTo,
  tryLockFolder,
} from "@onetake/process";

const SOCKET_NAME = "redis.sock";
const POLL_MS = 10;
/** A Redis whose parent was killed a moment ago still holds the lock. */
const LOCK_WAIT_MS = 1000;
const LOAD_MS = 5 * 60 * 1000;
const SHUTDOWN_MS = 10_000;

const SETTINGS = {
  port: "0",
  unixsocket: SOCKET_NAME,
  unixsocketperm: "600",
  appendonly: "yes",
  appendfsync: "always",
  save: "",
  "maxmemory-policy": "noeviction",
  loglevel: "warning",
};

/**
 * Runs its arguments, and kills them once standard input closes, which the kernel does when we die.
 * Every write that Redis acknowledged is on disk by then.
 */
const TIED_TO_PARENT = 'exec 4<&0; (read -r _ <&4; kill -KILL 0) >&- 2>&- 3>&- & exec "$@" >&2';

export interface EmbeddedRedis {
  socketPath: string;
  /** Resolves, with the reason, if it ends without `stop`. */
  died: Promise<Error>;
  stop(): Promise<void>;
}

/** Starts a Redis that only this user can reach, and resolves once it has loaded its data. */
export async function startEmbeddedRedis(dataDir: string): Promise<EmbeddedRedis> {
  const program = findProgram("redis");
  if (!program) throw new Error(howToGet("redis"));
  const folder = resolve(dataDir, "redis");
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const lock = await lockOrRefuse(folder, dataDir);

  const settings = Object.entries(SETTINGS).flatMap(([name, value]) => [`--${name}`, value]);
  const redis = new Child("/bin/sh", ["-c", TIED_TO_PARENT, "sh", program, ...settings], {
    cwd: folder,
    env: {},
    // Redis holds the lock too, so that it lasts for as long as anyone can write to the files.
    stdio: ["pipe", "ignore", "pipe", lock],
  });
  let stopped: Promise<void> | undefined;
  const shutDown = async (): Promise<void> => {
    await new Deadline(SHUTDOWN_MS, "Stopping Redis").outlasts(redis.kill("SIGTERM"));
    await redis.kill();
    removeShortPath(folder);
    closeSync(lock);
  };
  const stop = (): Promise<void> => (stopped ??= shutDown());

  try {
    const socketPath = join(shortPathTo(folder, SOCKET_NAME.length + 1), SOCKET_NAME);
    await untilLoaded(redis, socketPath);
    const died = new Promise<Error>((resolve) => {
      void redis.exited.then((exit) => stopped ?? resolve(failureOf(redis, exit, "has ended")));
    });
    return { socketPath, died, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function lockOrRefuse(folder: string, dataDir: string): Promise<number> {
  const deadline = new Deadline(LOCK_WAIT_MS, "Locking the data folder");
  do {
    const lock = tryLockFolder(folder);
    if (lock !== undefined) return lock;
    await sleep(LOCK_WAIT_MS / 10);
  } while (!deadline.expired);
  throw new Error(
    `Another Onetake is using ${dataDir}. Stop it, or set ONETAKE_DATA_DIR to another folder.`,
  );
}

async function untilLoaded(redis: Child, socketPath: string): Promise<void> {
  const deadline = new Deadline(LOAD_MS, "Starting the embedded Redis");
  while (!(await deadline.race(answersPing(socketPath)))) {
    const exit = await Promise.race([redis.exited, deadline.race(sleep(POLL_MS))]);
    if (exit) throw failureOf(redis, exit, "did not start");
  }
}

function failureOf(redis: Child, { description }: Exit, what: string): Error {
  const lastWords = redis.stderrTail.trim().split("\n").at(-1);
  return new Error(
    `The embedded Redis ${what} (${description})${lastWords ? `: ${lastWords}` : "."}`,
  );
}

/** While it loads its data, Redis answers with an error. */
function answersPing(socketPath: string): Promise<boolean> {
  return new Promise((answer) => {
    const socket = connect(socketPath).end("PING\r\n");
    socket.on("data", (reply) => answer(reply.toString().startsWith("+PONG")));
    socket.on("error", () => answer(false)).on("close", () => answer(false));
  });
}
