import type { ComponentChildren } from "preact";

export type Tone = "good" | "bad" | "busy" | "warn" | "quiet";

export function Brand() {
  return (
    <a class="brand" href="./#/">
      <img src="assets/icon.svg" alt="" width="24" height="24" />
      Onetake
    </a>
  );
}

export function Badge({ tone, children }: { tone: Tone; children: ComponentChildren }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function Problem({ text, tone = "bad" }: { text?: string; tone?: Tone }) {
  if (!text) return null;
  return (
    <p class={`problem ${tone}`} role="alert">
      {text}
    </p>
  );
}

export function Headings({ names }: { names: string[] }) {
  return (
    <thead>
      <tr>
        {names.map((name) => (
          <th key={name}>{name}</th>
        ))}
      </tr>
    </thead>
  );
}

const UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["min", 60],
  ["s", 1],
] as const;

export function Ago({ time }: { time: string }) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  const unit = UNITS.find(([, length]) => seconds >= length);
  return (
    <time dateTime={time} title={new Date(time).toLocaleString()}>
      {unit ? `${Math.floor(seconds / unit[1])} ${unit[0]} ago` : "just now"}
    </time>
  );
}

export function duration(ms: number): string {
  return ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;
}
