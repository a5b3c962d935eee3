import type { IOType } from "node:child_process";
import { openSync, readdirSync } from "node:fs";
import { readOrEmpty } from "./namespace-processes.ts";

const O_CLOEXEC = 0o2000000;

let devNull: number | undefined;

/**
 * Whatever started the worker may have left it open files and sockets, which a child inherits, and
 * bubblewrap passes on. Node cannot close them for a child, but can put /dev/null in their place.
 */
export function withoutInheritedDescriptors(stdio: IOType[]): (IOType | number)[] {
  const inherited = readdirSync("/proc/self/fdinfo").map(Number).filter(isInheritable);
  const length = Math.max(stdio.length - 1, ...inherited) + 1;
  return Array.from({ length }, (_, fd) => {
    devNull ??= openSync("/dev/null", "r");
    return stdio[fd] ?? (inherited.includes(fd) ? devNull : "ignore");
  });
}

function isInheritable(fd: number): boolean {
  const flags = /^flags:\s+(\d+)/m.exec(readOrEmpty(`/proc/self/fdinfo/${fd}`))?.[1];
  return flags !== undefined && (Number.parseInt(flags, 8) & O_CLOEXEC) === 0;
}
