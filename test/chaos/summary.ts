import { cpus, totalmem } from "node:os";

const SHOWN_BREACHES = 5;

export function hardware() {
  const memoryGiB = Math.round(totalmem() / 2 ** 30);
  return `${cpus().length} cores of ${cpus()[0].model}, ${memoryGiB} GiB, Node ${process.versions.node}`;
}

/** A Markdown table, with numbers as people write them. */
export function table(head, rows) {
  const cell = (value) => value.toLocaleString("en", { maximumFractionDigits: 1 });
  const line = (cells) => `| ${cells.map(cell).join(" | ")} |`;
  return [line(head), line(head.map(() => "---")), ...rows.map(line)].join("\n");
}

function tally(names, counts = new Map()) {
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  return counts;
}

/** Adds up campaigns as they end, keeping none of their history. */
export class Summary {
  rows = [];
  faults = new Map();
  outcomes = new Map();
  breaches = new Map();

  add({ seed, elapsedMs, orders, faults, breaches }) {
    const exchanges = orders.flatMap((order) => order.exchanges);
    const effects = orders.reduce((sum, order) => sum + order.effects.length, 0);
    const counts = [orders.length, exchanges.length, effects, faults.length, breaches.length];
    this.rows.push([String(seed), elapsedMs / 60_000, ...counts]);
    tally(
      faults.map(({ kind }) => kind),
      this.faults,
    );
    tally(exchanges.map(outcomeOf), this.outcomes);
    tally(
      breaches.map(({ rule, what }) => `${rule}: ${what}`),
      this.breaches,
    );
  }

  toString() {
    const head = ["Seed", "Minutes", "Keyed calls", "Requests", "Effects", "Faults", "Breaches"];
    const totals = head
      .slice(1)
      .map((_, at) => this.rows.reduce((sum, row) => sum + row[at + 1], 0));
    const sorted = (counts) => [...counts].sort(([, a], [, b]) => b - a);
    return [
      hardware(),
      table(head, [...this.rows, ["All", ...totals]]),
      table(["Fault", "Fired"], sorted(this.faults)),
      table(["Response", "Times"], sorted(this.outcomes)),
      this.breaches.size > 0
        ? table(["Breach", "Times"], sorted(this.breaches))
        : "No rule was broken.",
    ].join("\n\n");
  }
}

function outcomeOf({ status, code }) {
  if (status === undefined) return "none: hung up, cut off or node down";
  return status === 202 ? "202 accepted" : `${status} ${code}`;
}

/** The first breaches of each sort, with the history of their calls, and all else that may explain them. */
export function evidenceOf({ breaches, faults, log }) {
  const counts = new Map();
  const shown = breaches.filter(({ what }) => tally([what], counts).get(what) <= SHOWN_BREACHES);
  const brief = ({ body: _, ...order }) => order;
  return {
    breaches: shown.map((breach) => ({ ...breach, orders: breach.orders.map(brief) })),
    faults,
    log: log.split("\n"),
  };
}
