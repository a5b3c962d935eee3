import { REDACTED, type Redactor, redactor } from "@onetake/script";
import type { Page } from "playwright-core";
import { indexLabels } from "../playwright/utility-world.ts";
import { inDocumentOf, issueRefs } from "./refs.ts";
import type { Scope } from "./scope.ts";

const FLAGS = [
  "checked",
  "disabled",
  "expanded",
  "active",
  "invalid",
  "level",
  "pressed",
  "required",
  "selected",
] as const;

const INTERACTIVE_ROLES = new Set(
  `button link textbox searchbox spinbutton combobox listbox option checkbox radio switch slider tab
  menuitem menuitemcheckbox menuitemradio treeitem`.split(/\s+/),
);

/** A node of Playwright's `ariaSnapshotJSON`. */
interface AriaNode extends Partial<Record<(typeof FLAGS)[number], boolean | string | number>> {
  role: string;
  name?: string;
  text?: string;
  url?: string;
  placeholder?: string;
  ref?: string;
  cursor?: string;
  children?: (AriaNode | string)[];
}

interface Row {
  node: AriaNode;
  depth: number;
  /** The `iframe` node that it is inside, if any. */
  frame: AriaNode | undefined;
}

interface DocumentFacts {
  born: number;
  passwords: string[];
  otherValues: string[];
}

/** The page as indented lines of roles, names and refs, with neither secrets nor passwords. */
export async function takeSnapshot(scope: Scope, interactive: boolean): Promise<string> {
  const { rows, documents } = await scope.until("the page kept changing", () => readTree(scope));
  const shown = interactive ? rows.filter(isInteractive).map(flattened) : rows;

  const addressed = shown.filter(({ node }) => node.ref);
  const issued = await issueRefs(
    scope,
    addressed.map(({ node, frame }) => ({
      ariaRef: node.ref as string,
      documentBorn: documents.get(frame)?.born ?? 0,
    })),
  );
  const refs = new Map(addressed.map((row, index) => [row, issued[index]]));

  // A row or a label takes its name from what is inside it, a password field's value included.
  const hidePasswords = redactor([...documents.values()].flatMap(({ passwords }) => passwords));
  const hide: Redactor = (text) => hidePasswords(scope.redact(text));
  // A password that changed since the tree was read is known only by not being among these.
  const harmless = new Set([...documents.values()].flatMap(({ otherValues }) => otherValues));
  return shown
    .map((row) => {
      const { role, text } = row.node;
      const masked = role === "textbox" && text && !harmless.has(text);
      const node = masked ? { ...row.node, text: REDACTED } : row.node;
      return "  ".repeat(row.depth) + lineOf(node, refs.get(row), hide);
    })
    .join("\n");
}

/** Undefined if a document went between the reading of its tree and of its facts. */
async function readTree(
  scope: Scope,
): Promise<{ rows: Row[]; documents: Map<Row["frame"], DocumentFacts> } | undefined> {
  await wakeUnloadedFrames(scope.page);
  indexLabels(scope.page);
  const tree = await scope.page.ariaSnapshotJSON({ mode: "ai", ...scope.inTime });
  const rows = [...rowsOf(tree as AriaNode[], 0, undefined)];
  const documents = new Map<Row["frame"], DocumentFacts>();
  for (const { node, frame } of rows) {
    if (!node.ref || documents.has(frame)) continue;
    const facts = await inDocumentOf(scope.page, node.ref, readDocumentFacts);
    if (!facts) return undefined;
    documents.set(frame, facts);
  }
  return { rows, documents };
}

/** Playwright would wait for a lazy or slow frame, whose empty document has no script context yet. */
async function wakeUnloadedFrames(page: Page): Promise<void> {
  const unloaded = page.frames().filter((frame) => frame.parentFrame() && frame.url() === "");
  await Promise.all(
    unloaded.map(async (frame) => {
      const owner = await frame.frameElement();
      await owner.evaluate(
        (iframe: HTMLIFrameElement) => void iframe.contentDocument?.defaultView?.name,
      );
      await owner.dispose();
    }),
  );
}

function* rowsOf(nodes: (AriaNode | string)[], depth: number, frame: Row["frame"]): Generator<Row> {
  for (const child of nodes) {
    const node = typeof child === "string" ? { role: "text", text: child } : child;
    yield { node, depth, frame };
    yield* rowsOf(node.children ?? [], depth + 1, node.role === "iframe" ? node : frame);
  }
}

function isInteractive({ node }: Row): boolean {
  return INTERACTIVE_ROLES.has(node.role) || node.cursor === "pointer";
}

/** Without its children, a node that has no name of its own is known by their text. */
function flattened({ node, frame }: Row): Row {
  if (node.name || node.text) return { node, frame, depth: 0 };
  const inner = Array.from(rowsOf(node.children ?? [], 0, frame), (row) => row.node);
  const words = inner
    .filter(({ role }) => role !== "textbox")
    .map(({ name, text }) => name ?? text);
  return { node: { ...node, text: words.filter(Boolean).join(" ") }, frame, depth: 0 };
}

function lineOf(node: AriaNode, ref: string | undefined, hide: Redactor): string {
  const quoted = (text: string): string => JSON.stringify(hide(text));
  const parts = [
    `- ${node.role}`,
    node.name && quoted(node.name),
    ...FLAGS.map((flag) => node[flag] && `[${flag}${node[flag] === true ? "" : `=${node[flag]}`}]`),
    ref && `[ref=${ref}]`,
    node.placeholder && `[placeholder=${quoted(node.placeholder)}]`,
    node.url && `[url=${quoted(node.url)}]`,
  ];
  return parts.filter(Boolean).join(" ") + (node.text ? `: ${hide(node.text)}` : "");
}

/** Runs in the page. A password that the page has been asked to show is still a password. */
function readDocumentFacts(): DocumentFacts {
  const facts: DocumentFacts = { born: performance.timeOrigin, passwords: [], otherValues: [] };
  const roots: ParentNode[] = [document];
  for (const root of roots) {
    for (const element of root.querySelectorAll("*")) {
      if (element.shadowRoot) roots.push(element.shadowRoot);
      if (!element.matches("input, textarea")) continue;
      const { value } = element as HTMLInputElement;
      if (element.matches('[type="password" i], [autocomplete*="-password" i]')) {
        facts.passwords.push(value);
      } else {
        facts.otherValues.push(
          value
            .replace(/[\u200b\u00ad]/g, "")
            .trim()
            .replace(/\s+/g, " "),
        );
      }
    }
  }
  return facts;
}
