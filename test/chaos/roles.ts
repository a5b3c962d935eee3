import { descendantsOf } from "../fixtures/process-tree.ts";

const ROLES = {
  executor: /^\S*node .*runner\/executor\.js/,
  supervisor: /^\S*node .*runner\/supervisor\.js/,
  /** The browser's own process, not the script that starts it or one of its helpers. */
  chromium: /^(?!\/bin\/sh|.*--type=).*--remote-debugging-pipe/,
};

/** The processes below a node, each with its `role` in a sandbox if it has one. */
export function processesOf(node) {
  return descendantsOf(node.pid).map((each) => ({
    ...each,
    role: Object.keys(ROLES).find((role) => ROLES[role].test(each.command)),
  }));
}
