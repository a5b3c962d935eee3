#!/usr/bin/env node
import { program } from "commander";
import { addServerCommands } from "./server/commands.ts";

addServerCommands(program.name("onetake"));
await program.parseAsync();
