import { type Command, Option } from "commander";
import { UsageError } from "../usage-error.ts";
import { type Role, settingsOf } from "./setting-table.ts";
import type { Settings } from "./settings.ts";

interface Server {
  summary: string;
  example: string;
  load(): Promise<{ serve(settings: Settings): Promise<void> }>;
}

const SERVERS: Record<Role, Server> = {
  dev: {
    summary: "run Redis, an API node and a worker on this machine",
    example: "onetake dev --port 8080",
    load: () => import("./serve-dev.ts"),
  },
  api: {
    summary: "run one API replica",
    example: "ONETAKE_API_KEYS=acme:$KEY onetake api --redis-url redis://localhost:6379",
    load: () => import("./serve-api.ts"),
  },
  worker: {
    summary: "run one worker",
    example: "onetake worker --redis-url redis://localhost:6379 --slots 8",
    load: () => import("./serve-worker.ts"),
  },
};

export function addServerCommands(program: Command): void {
  for (const [role, { summary, example, load }] of Object.entries(SERVERS)) {
    const command = program
      .command(role)
      .description(summary)
      .addHelpText("after", `\nExample:\n  ${example}`);
    const options = settingsOf(role as Role).map(([name, setting]) => {
      const flag = `--${name.toLowerCase().replaceAll("_", "-")} <value>`;
      const about =
        setting.default === undefined
          ? setting.about
          : `${setting.about} (default: ${setting.default})`;
      const option = new Option(flag, about).env(`ONETAKE_${name}`);
      command.addOption(option);
      return [name, option.attributeName()] as const;
    });
    command.action(async (values: Record<string, string | undefined>) => {
      const { Settings } = await import("./settings.ts");
      try {
        const { serve } = await load();
        await serve(
          new Settings(
            Object.fromEntries(options.map(([name, attribute]) => [name, values[attribute]])),
          ),
        );
        process.exit(0);
      } catch (error) {
        const { name, message } = error as Error;
        process.stderr.write(`onetake: ${message}\n`);
        process.exit(error instanceof UsageError || name === "UnsuitableRedis" ? 2 : 1);
      }
    });
  }
}
