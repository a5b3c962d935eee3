import { styleText } from "node:util";
import type { ListPage } from "@onetake/client";

export interface Format {
  json?: boolean;
}

export type Columns<Row> = Record<string, (row: Row) => string | number | undefined>;

type Colour = "red" | "green" | "yellow" | "dim";

export function paint(
  colour: Colour,
  text: string,
  stream: NodeJS.WriteStream = process.stdout,
): string {
  return stream.isTTY && stream.hasColors() ? styleText(colour, text) : text;
}

/** A page chooses much of what we print, and must not drive the terminal with it. */
export function plain(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, (control) => (control === "\r" ? "" : "\ufffd"));
}

export function print(text: string): void {
  process.stdout.write(`${text}\n`);
}

/** Remarks go to standard error, which leaves standard output to results. */
export function note(text: string, colour: Colour = "dim"): void {
  process.stderr.write(`${paint(colour, plain(text), process.stderr)}\n`);
}

export function warn(warning: string): void {
  note(`Warning: ${warning}`, "yellow");
}

export function printJson(value: unknown): void {
  print(JSON.stringify(value, null, process.stdout.isTTY ? 2 : undefined));
}

export function printResult(value: unknown, text: string, { json }: Format): void {
  if (json) printJson(value);
  else print(text);
}

export function printRecord(record: object, format: Format): void {
  const rows = Object.entries(record).map(([field, value]) => [
    field,
    typeof value === "string" ? value : JSON.stringify(value),
  ]);
  printResult(record, align(rows), format);
}

export function printPage<Row>(page: ListPage<Row>, columns: Columns<Row>, format: Format): void {
  const cells = Object.values(columns);
  const rows = page.items.map((row) => cells.map((cell) => String(cell(row) ?? "-")));
  printResult(page.items, align([Object.keys(columns), ...rows]), format);
  if (page.next_offset !== undefined) note(`There are more: add --offset ${page.next_offset}.`);
}

function align(rows: string[][]): string {
  const widths = rows[0]?.map((_, at) => Math.max(...rows.map((row) => row[at]?.length ?? 0)));
  const line = (row: string[]): string =>
    row.map((cell, at) => cell.padEnd(widths?.[at] ?? 0)).join("  ");
  return plain(rows.map((row) => line(row).trimEnd()).join("\n"));
}
