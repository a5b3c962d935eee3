import { z } from "zod";
import { DEFAULT_STEP_TIMEOUT_MS, MAX_COMPOSITE_TIMEOUT_SEC } from "./defaults.ts";
import { isFileName } from "./names.ts";
import { retryFields } from "./retries.ts";
import { viewport } from "./sessions.ts";

const milliseconds = z
  .int()
  .min(0)
  .max(MAX_COMPOSITE_TIMEOUT_SEC * 1000);
const tabIndex = z.int().min(0).describe("Tabs count from 0, oldest first.");
const fileName = z.string().refine(isFileName, "must be a file's name, without a folder");
const outputName = fileName.optional().describe("The file to write. By default, a new name.");

const url = z.url({
  protocol: /^(https?|about|data|file|chrome)$/,
  error: "must be a whole URL, such as https://example.com",
});

const target = {
  selector: z.string().min(1).optional().describe("A Playwright selector."),
  ref: z
    .string()
    .regex(/^@?e\d{1,15}$/, "must be a ref from a snapshot, such as e12")
    .optional()
    .describe("A ref from the last snapshot, such as e12."),
};

const coordinate = z.number().min(0).optional().describe("Pixels from the viewport's top left.");
const point = { x: coordinate, y: coordinate };

function action<const Name extends string, Shape extends z.ZodRawShape>(
  name: Name,
  description: string,
  shape: Shape,
) {
  return z
    .strictObject({
      action: z.literal(name),
      ...shape,
      ...retryFields,
      timeout_ms: milliseconds
        .min(1)
        .default(DEFAULT_STEP_TIMEOUT_MS)
        .describe("For each attempt."),
    })
    .describe(description);
}

function countGiven(value: Record<string, unknown>, fields: string[]): number {
  return fields.filter((field) => value[field] !== undefined).length;
}

function oneOf(...fields: string[]) {
  return z.refine<Record<string, unknown>>(
    (value) => countGiven(value, fields) === 1,
    `needs exactly one of ${fields.join(", ")}`,
  );
}

const needsTarget = oneOf("selector", "ref");
const needsTargetOrPoint = oneOf("selector", "ref", "x");
const wholePoint = z.refine<Record<string, unknown>>(
  (value) => countGiven(value, ["x", "y"]) !== 1,
  "needs both x and y",
);
const mayHaveTarget = z.refine<Record<string, unknown>>(
  (value) => countGiven(value, ["selector", "ref"]) <= 1,
  "takes a selector or a ref, not both",
);

export const step = z.discriminatedUnion("action", [
  action("goto", "Loads a URL in the active tab.", {
    url,
    wait_until: z.enum(["commit", "domcontentloaded", "load", "networkidle"]).default("load"),
  }),
  action("back", "Goes back in the tab's history.", {}),
  action("forward", "Goes forward in the tab's history.", {}),
  action("reload", "Loads the page again.", {}),
  action("new_tab", "Opens a tab and makes it the active one.", { url: url.optional() }),
  action("switch_tab", "Makes another tab the active one.", { index: tabIndex }),
  action("close_tab", "Closes a tab, by default the active one.", { index: tabIndex.optional() }),
  action("viewport", "Resizes the viewport of every tab.", viewport.shape),
  action("scroll", "Scrolls the page or an element. A target alone is brought into view.", {
    ...target,
    direction: z.enum(["up", "down", "left", "right"]).optional(),
    amount: z
      .number()
      .positive()
      .optional()
      .describe("Screens if below 10, else pixels. One screen by default."),
  }).check(mayHaveTarget),
  action("click", "Clicks an element or a point.", {
    ...target,
    ...point,
    button: z.enum(["left", "right", "middle"]).default("left"),
    count: z.int().min(1).max(200).default(1).describe("2 is a double click."),
  }).check(needsTargetOrPoint, wholePoint),
  action("hover", "Moves the pointer onto an element or a point.", { ...target, ...point }).check(
    needsTargetOrPoint,
    wholePoint,
  ),
  action("fill", "Replaces a field's text.", { ...target, text: z.string() }).check(needsTarget),
  action("type", "Types key by key, into the target or else the focused field.", {
    ...target,
    text: z.string(),
  }).check(mayHaveTarget),
  action("press", "Presses a key, on the target or else the focused element.", {
    ...target,
    key: z.string().min(1).max(100).describe("Such as Enter, ArrowDown or Control+a."),
  }).check(mayHaveTarget),
  action("check", "Sets a checkbox or a radio button.", {
    ...target,
    checked: z.boolean().default(true),
  }).check(needsTarget),
  action("select", "Chooses options of a select element.", {
    ...target,
    value: z.union([z.string(), z.array(z.string())]).describe("Options, by value or label."),
  }).check(needsTarget),
  action("upload", "Gives files to a file input.", {
    ...target,
    file: z.union([fileName, z.array(fileName)]).describe("Names of the session's files."),
  }).check(needsTarget),
  action("snapshot", "Reads the page as a tree of roles and names, with a ref for each element.", {
    interactive: z.boolean().default(false).describe("Lists only what can be acted on."),
  }),
  action("get", "Reads from an element.", {
    ...target,
    what: z.enum(["text", "attrs", "value", "html"]),
  }).check(needsTarget),
  action("is", "Checks an element now, and fails if the predicate is false.", {
    ...target,
    predicate: z.enum([
      "visible",
      "hidden",
      "exists",
      "absent",
      "editable",
      "enabled",
      "selected",
      "checked",
      "focused",
      "text",
    ]),
    text: z.string().optional().describe("For the predicate `text`: the element's whole text."),
  })
    .check(needsTarget)
    .refine(({ predicate, text }) => (predicate === "text") === (text !== undefined), {
      path: ["text"],
      error: "goes with the predicate text, and only with it",
    }),
  action("wait", "Waits for a duration, a text, an element, or a page that has stopped changing.", {
    ...target,
    ms: milliseconds.optional().describe("A duration, bounded by the call's timeout alone."),
    text: z.string().min(1).optional().describe("Part of the page's visible text."),
    stable_ms: milliseconds.optional().describe("How long the page must go without a change."),
    state: z
      .enum(["visible", "hidden", "exists", "absent"])
      .default("visible")
      .describe("What to wait for, of a target or a text."),
  }).check(oneOf("ms", "text", "selector", "ref", "stable_ms")),
  action("evaluate", "Runs JavaScript in the page and returns its value.", {
    code: z.string().min(1).describe("An expression, or the body of an async function."),
  }),
  action("screenshot", "Writes a picture of the page or of an element to a file.", {
    ...target,
    name: outputName,
    full_page: z.boolean().default(false),
  }).check(mayHaveTarget),
  action("pdf", "Prints the page to a PDF file.", { name: outputName }),
  action("network", "Lists the session's latest requests, with credentials redacted.", {
    limit: z.int().min(1).max(1000).default(25),
  }),
  action("record_start", "Starts to record the active tab as a WebM video.", { name: outputName }),
  action("record_stop", "Ends the recording and writes its file.", {}),
  action("audio_start", "Starts to measure the sound of the page's media elements.", {}),
  action("audio_status", "Reads the levels measured so far.", {}),
  action("audio_stop", "Stops measuring and reads the levels.", {}),
  action("close", "Puts the session to sleep when the call ends.", {}),
]);

export type StepInput = z.input<typeof step>;
export type Step = z.output<typeof step>;
export type Action = Step["action"];
export type StepOf<Name extends Action> = Extract<Step, { action: Name }>;
