import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { findProgram, howToGet } from "@onetake/process";
import { inspectRedis, type RedisTarget, whyItMayEvict, whyTooOld } from "@onetake/store";
import { whySandboxCannotRun } from "@onetake/worker";
import { Settings } from "./settings.ts";

export interface Check {
  name: string;
  ok: boolean;
  detail: string;
  fix?: string;
}

function check(name: string, detail: string, fix: string | undefined): Check {
  return { name, ok: fix === undefined, detail, fix };
}

async function versionOf(program: string, flag = "--version"): Promise<string | undefined> {
  const output = await promisify(execFile)(program, [flag], { timeout: 10_000 }).catch(
    () => undefined,
  );
  return output && /\d+\.\d+[\d.]*/.exec(output.stdout)?.[0];
}

/** Looks at all that a stack with the present settings would need. */
export async function runChecks(): Promise<Check[]> {
  const settings = Settings.fromEnvironment();
  const redis = settings.redis();
  const whyNoSandbox = await whySandboxCannotRun();
  const isOff = settings.choice("SANDBOX", "on", "off") === "off";
  return [
    ...(await (redis ? checkServer(redis) : checkEmbedded())),
    await checkProgram(
      "Chromium",
      settings.chromium() ?? findProgram("chromium"),
      howToGet("chromium"),
    ),
    isOff
      ? check("Sandbox", "off, so code runs with the worker's rights", undefined)
      : check("Sandbox", whyNoSandbox ? "cannot run" : "bubblewrap runs", whyNoSandbox),
    await checkProgram(
      "ffmpeg, for recordings",
      findProgram("ffmpeg"),
      howToGet("ffmpeg"),
      "-version",
    ),
  ];
}

async function checkProgram(
  name: string,
  path: string | undefined,
  fix: string,
  flag?: string,
): Promise<Check> {
  if (!path) return check(name, "not found", fix);
  const version = await versionOf(path, flag);
  return version
    ? check(name, `${version} at ${path}`, undefined)
    : check(name, `${path} does not run`, fix);
}

async function checkEmbedded(): Promise<Check[]> {
  const program = findProgram("redis");
  const version = program && (await versionOf(program));
  if (!version) return [check("Redis version", "not found", howToGet("redis"))];
  return [
    check(
      "Redis version",
      `${version} at ${program}, to be embedded`,
      whyTooOld({ redis_version: version }),
    ),
    check("Redis persistence", "the embedded Redis syncs each write", undefined),
    check("Redis eviction", "the embedded Redis never evicts", undefined),
  ];
}

async function checkServer(target: RedisTarget): Promise<Check[]> {
  try {
    const info = await inspectRedis(target);
    const isLogged = info.aof_enabled === "1";
    const persist =
      "Set appendonly yes and appendfsync always: a Redis that forgets a start lets the call run again.";
    return [
      check(
        "Redis version",
        info.valkey_version ?? info.redis_version ?? "unknown",
        whyTooOld(info),
      ),
      check(
        "Redis persistence",
        isLogged
          ? "append-only file on; INFO does not say whether appendfsync is always"
          : "append-only file off",
        isLogged ? undefined : persist,
      ),
      check("Redis eviction", info.maxmemory_policy ?? "unknown", whyItMayEvict(info)),
    ];
  } catch (error) {
    return [
      check(
        "Redis",
        `cannot be reached: ${(error as Error).message}`,
        "Start it, or correct ONETAKE_REDIS_URL.",
      ),
    ];
  }
}
