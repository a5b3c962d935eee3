import { step } from "@onetake/contract";
import { z } from "zod";

const SHARED_FIELDS = ["action", "retries", "retry_delay_ms", "timeout_ms"];

/** The server checks the rest. Its full schema would cost an agent ten times the guide's tokens. */
export const looseStep = z.looseObject({
  action: z.enum(step.options.map((option) => option.shape.action.value)),
});

/** One line for each action, such as `goto {url, wait_until?: commit|load}: Loads a URL.` */
export function stepGuide(): string {
  const lines = step.options.map((option) => {
    const { properties = {}, required = [] } = z.toJSONSchema(option, { io: "input" });
    const fields = Object.entries(properties)
      .filter(([name]) => !SHARED_FIELDS.includes(name))
      .map(([name, field]) => {
        const choices = typeof field === "object" && field.enum ? `: ${field.enum.join("|")}` : "";
        return `${name}${required.includes(name) ? "" : "?"}${choices}`;
      });
    return `${option.shape.action.value} {${fields.join(", ")}}: ${option.description}`;
  });
  return [
    "A target is a Playwright `selector`, or a `ref` from the last snapshot.",
    "Every step also takes timeout_ms, retries and retry_delay_ms.",
    ...lines,
  ].join("\n");
}
