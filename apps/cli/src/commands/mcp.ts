import type { Command } from "commander";
import { type ServerFlags, withClient } from "../connect.ts";
import { withExamples, withServerFlags } from "./flags.ts";

export function addMcp(program: Command): void {
  const command = program
    .command("mcp")
    .description("serve browser tools to an agent, over MCP on stdio")
    .option("-s, --session <name>", "the session of a tool call that names none", "mcp")
    .option("--json", "no effect: MCP is JSON");
  withExamples(withServerFlags(command), "mcp --session research").action(
    async (flags: ServerFlags & { session: string }) => {
      const { serveMcp } = await import("../mcp/serve.ts");
      await withClient(flags, (client) => serveMcp(client, flags.session), { lasting: true });
    },
  );
}
