import { Deadline } from "@onetake/deadline";

/** A read that has not ended by then is given up, and begun afresh. */
const GIVE_UP_MS = 60_000;

/** One storage that may differ from the ledger. `read` brings the ledger up to date. */
export interface Doubt {
  readonly subject: string;
  read(): Promise<void>;
  /** Takes over what an earlier doubt about the same storage, whose read failed, was to find out. */
  absorb(earlier: this): void;
}

interface Reading {
  doubt: Doubt;
  done: Promise<void>;
}

/** Reads each doubted storage, one read at a time, so that one that is stuck holds up no other. */
export class Readings {
  private readonly onUnread: (subject: string) => void;
  private readonly waiting = new Map<string, Doubt>();
  private readonly running = new Map<string, Reading>();
  /** Storages whose read ran late or failed. Nobody waits for these until one has succeeded. */
  private readonly troubled = new Set<string>();
  private readonly doubtedSinceSettle = new Set<string>();

  constructor(onUnread: (subject: string) => void) {
    this.onUnread = onUnread;
  }

  /** The doubt that is waiting under this key, made if there is none. */
  doubt<Kind extends Doubt>(key: string, make: () => Kind): Kind {
    if (!this.waiting.has(key)) this.waiting.set(key, make());
    this.doubtedSinceSettle.add(key);
    return this.waiting.get(key) as Kind;
  }

  /** Resolves once all that is in doubt now has been read, or has been reported as unread. */
  async settle(deadline: Deadline): Promise<void> {
    const fresh = new Set(this.doubtedSinceSettle);
    this.doubtedSinceSettle.clear();
    const doubts = new Map(this.waiting);
    for (const [key, { doubt }] of this.running) doubts.set(key, doubt);
    await Promise.all(
      [...doubts].map(async ([key, { subject }]) => {
        const wasTroubled = this.troubled.has(key);
        const isStuck = wasTroubled && this.running.has(key);
        const read = this.readThrough(key);
        if (wasTroubled && !fresh.has(key)) return;
        if (!isStuck && (await deadline.outlasts(read)) && !this.troubled.has(key)) return;
        this.troubled.add(key);
        this.onUnread(subject);
      }),
    );
  }

  private async readThrough(key: string): Promise<void> {
    await this.running.get(key)?.done;
    const doubt = this.waiting.get(key);
    if (doubt && !this.running.has(key)) {
      this.waiting.delete(key);
      this.running.set(key, { doubt, done: this.read(key, doubt) });
    }
    await this.running.get(key)?.done;
  }

  private async read(key: string, doubt: Doubt): Promise<void> {
    try {
      await new Deadline(GIVE_UP_MS, doubt.subject).race(doubt.read());
      this.troubled.delete(key);
    } catch {
      this.troubled.add(key);
      const later = this.waiting.get(key);
      if (later) later.absorb(doubt);
      else this.waiting.set(key, doubt);
    } finally {
      this.running.delete(key);
    }
  }
}
