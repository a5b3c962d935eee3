import { writeFile } from "node:fs/promises";
import { basename } from "node:path";
import type { StoredFile } from "@onetake/client";
import type { Command } from "commander";
import { onSession, withClient } from "../connect.ts";
import { readBytes } from "../input-files.ts";
import { type Columns, printPage, printResult } from "../output/terminal.ts";
import { UsageError } from "../usage-error.ts";
import { type ClientFlags, clientCommand, withExamples } from "./flags.ts";

type FileFlags = ClientFlags & { session: string };

const COLUMNS: Columns<StoredFile> = { NAME: (file) => file.name, BYTES: (file) => file.size };

export function addFiles(program: Command): void {
  const files = program.command("files").description("move files to and from a session");
  withExamples(files, "files --session shop", "files put invoice.pdf --session shop");
  const add = (usage: string, about: string, example: string, isDefault = false): Command =>
    clientCommand(
      files
        .command(usage, { isDefault })
        .description(about)
        .requiredOption("-s, --session <name>", "the session"),
      `files ${example} --session shop`,
    );

  add("list", "list its files", "list", true).action((flags: FileFlags) =>
    withClient(flags, async (client) => {
      printPage({ items: await client.session(flags.session).files.list() }, COLUMNS, flags);
    }),
  );

  add("put <file> [name]", "upload a file; - for stdin", "put invoice.pdf").action(put);

  add("get <name> [file]", "download a file; - for stdout", "get report.csv").action(get);

  add("delete <name>", "delete a file", "delete report.csv").action(
    (name: string, flags: FileFlags) =>
      withClient(flags, async (client) => {
        await client.session(flags.session).files.delete(name);
        printResult({ deleted: name }, `Deleted ${name}.`, flags);
      }),
  );
}

async function put(path: string, name: string | undefined, flags: FileFlags): Promise<void> {
  if (path === "-" && name === undefined) throw new UsageError("A file from stdin needs a name.");
  const bytes = await readBytes(path);
  await withClient(flags, async (client) => {
    const file = await onSession(client, flags.session, (session) =>
      session.files.upload(name ?? basename(path), bytes),
    );
    printResult(file, `Uploaded ${file.name}, ${file.size} bytes.`, flags);
  });
}

async function get(name: string, given: string | undefined, flags: FileFlags): Promise<void> {
  const bytes = await withClient(flags, (client) =>
    client.session(flags.session).files.download(name),
  );
  if (given === "-") return void process.stdout.write(bytes);
  const path = given ?? name;
  // Only a path that the user named is overwritten.
  await writeFile(path, bytes, { flag: given ? "w" : "wx" }).catch((error) => {
    if (error.code !== "EEXIST") throw error;
    throw new UsageError(`${path} exists. To replace it, name it as the file to write.`);
  });
  printResult({ path, size: bytes.length }, `Saved ${path}, ${bytes.length} bytes.`, flags);
}
