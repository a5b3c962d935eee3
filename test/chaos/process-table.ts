import { execFile } from "node:child_process";
import { promisify } from "node:util";

const ROW = /^\s*(\d+)\s+(\d+)\s+(\d+)\s+(\S+)\s+(.{24})\s+(.*)$/;

const ROLES = {
  executor: /^\S*node .*runner\/executor\.js/,
  supervisor: /^\S*node .*runner\/supervisor\.js/,
  renderer: /--type=renderer/,
  "chromium helper": /--type=/,
  chromium: /^(?!\/bin\/sh).*--remote-debugging-pipe/,
};

/** The machine's live processes. `identity` tells one from a later one with the same id. */
export async function processTable() {
  const columns = "pid=,ppid=,rss=,stat=,lstart=,args=";
  const { stdout } = await promisify(execFile)("ps", ["-ww", "-eo", columns], {
    env: { PATH: process.env.PATH },
    maxBuffer: 2 ** 26,
  });
  return stdout.split("\n").flatMap((line) => {
    const [, pid, parent, rssKiB, state, startedAt, command] = ROW.exec(line) ?? [];
    if (!pid || state.startsWith("Z")) return [];
    return {
      pid: Number(pid),
      parent: Number(parent),
      rssBytes: rssKiB * 1024,
      identity: `${pid} ${startedAt}`,
      role: Object.keys(ROLES).find((role) => ROLES[role].test(command)),
      command,
    };
  });
}

export function descendantsOf(table, pid) {
  return table
    .filter(({ parent }) => parent === pid)
    .flatMap((child) => [child, ...descendantsOf(table, child.pid)]);
}
