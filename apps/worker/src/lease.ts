import { deferred } from "@onetake/deadline";
import type { SandboxHost } from "./sandbox/index.ts";

/** How long this worker may count on nobody else having been given its work. */
export class Lease {
  isOver = false;
  private readonly durationMs: number;
  private readonly host: SandboxHost;
  private trustedUntil = 0;
  private change = deferred();

  constructor(durationMs: number, host: SandboxHost) {
    this.durationMs = durationMs;
    this.host = host;
  }

  get isTrusted(): boolean {
    return !this.isOver && performance.now() < this.trustedUntil;
  }

  /** Counted from when the renewal was sent: a slow reply must not lengthen the lease. */
  renew(sentAt: number): void {
    this.trustedUntil = sentAt + this.durationMs;
    this.host.trustUntil(this.trustedUntil);
    this.announce();
  }

  /** The worker was declared dead, or has left. */
  end(): void {
    this.isOver = true;
    this.announce();
  }

  /** Waits out an outage, until the lease is renewed or over. */
  async regained(): Promise<void> {
    while (!this.isTrusted && !this.isOver) await this.change.promise;
  }

  private announce(): void {
    this.change.resolve();
    this.change = deferred();
  }
}
