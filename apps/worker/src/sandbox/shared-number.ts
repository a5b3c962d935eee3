import { closeSync, constants, openSync, readSync, writeSync } from "node:fs";

/**
 * A number in a file, which a worker sets and its watchdog polls. Setting it wakes nobody, and is
 * complete when it returns, so a worker that freezes next has left nothing unsaid. It starts at 0.
 */
export class SharedNumber {
  private readonly fd: number;
  private readonly cell = new Float64Array(1);

  constructor(path: string) {
    this.fd = openSync(path, constants.O_RDWR | constants.O_CREAT, 0o600);
  }

  read(): number {
    readSync(this.fd, this.cell, 0, this.cell.byteLength, 0);
    return this.cell[0] ?? 0;
  }

  write(value: number): void {
    this.cell[0] = value;
    writeSync(this.fd, this.cell, 0, this.cell.byteLength, 0);
  }

  close(): void {
    closeSync(this.fd);
  }
}

/** Unlike `performance.now()`, this clock reads the same in every process of the machine. */
export function machineNowMs(): number {
  return Number(process.hrtime.bigint() / 1000n) / 1000;
}
