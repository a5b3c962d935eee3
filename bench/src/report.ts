export function figure(value: number, unit: string): string {
  const digits = value < 10 ? 2 : value < 100 ? 1 : 0;
  return `${value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits })}${unit}`;
}

export const ms = (value: number): string => figure(value, " ms");
export const rate = (value: number): string => figure(value, "/s");
export const times = (value: number): string => figure(value, "×");

/** One row of a Markdown table. */
export function row(...cells: string[]): void {
  console.log(`| ${cells.join(" | ")} |`);
}

export function verdict(target: string, isMet: boolean): string {
  return `${target}: ${isMet ? "met" : "MISSED"}`;
}
