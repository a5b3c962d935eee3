import type { Limits } from "@onetake/contract";
import type { Importer } from "./compile.ts";
import type { Connection, Supervisor } from "./connection.ts";
import type { Output } from "./output.ts";

/** What a call of any kind runs with. */
export interface Runtime {
  supervisor: Supervisor;
  connection: Connection;
  limits: Limits;
  output: Output;
  importer: Importer;
}
