import { mkdir, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import type { Answer, Client } from "@onetake/client";
import { answerParts, type Part } from "./answer-parts.ts";
import { type Format, note, plain, printJson, warn } from "./terminal.ts";

export async function showAnswer(
  client: Client,
  answer: Answer,
  { json, save }: Format & { save?: string },
): Promise<void> {
  if (json) {
    printJson(answer);
    if (answer.warning) warn(answer.warning);
  } else {
    showParts(answerParts(answer));
  }
  if (save !== undefined) {
    await saveAndTell(client, answer, save);
  } else if (!json && answer.content?.some(({ type }) => type === "image")) {
    note(`To save its images: onetake calls get ${answer.call_id} --save DIR`);
  }
}

export async function saveAndTell(client: Client, answer: Answer, dir: string): Promise<void> {
  try {
    for (const path of await saveFiles(client, answer, dir)) note(`Saved ${path}`);
  } catch (error) {
    // Thrown, it would pass for the call's own refusal.
    warn(`The call ran, but not all its files were saved: ${(error as Error).message}`);
    process.exitCode = 1;
  }
}

/** Writes an answer's files and images into `dir`, and gives their paths. */
export async function saveFiles(client: Client, answer: Answer, dir: string): Promise<string[]> {
  const paths: string[] = [];
  const write = async (name: string, bytes: Uint8Array): Promise<void> => {
    const path = join(dir, basename(name));
    await mkdir(dir, { recursive: true });
    await writeFile(path, bytes);
    paths.push(path);
  };
  for (const file of answer.files ?? []) await write(file.name, await client.download(file));
  const images = answer.content?.filter((item) => item.type === "image") ?? [];
  for (const [index, { mime_type, data_b64 }] of images.entries()) {
    const name = `${answer.call_id}-${index + 1}.${basename(mime_type)}`;
    await write(name, Buffer.from(data_b64, "base64"));
  }
  return paths;
}

function showParts(parts: Part[]): void {
  let midLine: NodeJS.WriteStream | undefined;
  const write = (stream: NodeJS.WriteStream, text: string): void => {
    stream.write(stream.isTTY ? plain(text) : text);
    midLine = text.endsWith("\n") ? undefined : stream;
  };
  for (const { role, text } of parts) {
    if (role === "stdout" || role === "stderr") {
      write(process[role], text);
      continue;
    }
    if (midLine) write(midLine, "\n");
    if (role === "value") write(process.stdout, `${text}\n`);
    else if (role === "warning") warn(text);
    else note(text, role === "error" ? "red" : "dim");
  }
  if (midLine?.isTTY) write(midLine, "\n");
}
