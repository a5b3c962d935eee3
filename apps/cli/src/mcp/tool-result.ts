import { extname } from "node:path";
import type { CallToolResult, ImageContent } from "@modelcontextprotocol/sdk/types.js";
import type { Answer, Client } from "@onetake/client";
import { answerParts } from "../output/answer-parts.ts";

// MCP clients hang up on a message of over 10 MiB, and an agent can read far less.
const MAX_PART_CHARS = 100_000;
const MAX_IMAGE_BYTES = 4 * 1024 * 1024;

const IMAGE_TYPES: Record<string, string> = {
  ".png": "image/png",
  ".jpg": "image/jpeg",
  ".jpeg": "image/jpeg",
  ".webp": "image/webp",
};

export function textResult(text: string, isError = false): CallToolResult {
  return { content: [{ type: "text", text }], isError };
}

export async function answerResult(client: Client, answer: Answer): Promise<CallToolResult> {
  const texts = answerParts(answer).map(({ role, text }) =>
    role === "warning" ? `Warning: ${cut(text)}` : cut(text.replace(/\n$/, "")),
  );
  const { images, leftOut } = await imagesOf(client, answer);
  if (leftOut > 0) texts.push(`${leftOut} image(s) were too large to show, or could not be read.`);
  if (texts.length === 0 && images.length === 0) texts.push("Done.");
  const text = texts.length > 0 ? textResult(texts.join("\n")).content : [];
  return { content: [...text, ...images], isError: !answer.success };
}

function cut(text: string): string {
  if (text.length <= MAX_PART_CHARS) return text;
  return `${text.slice(0, MAX_PART_CHARS)}\n[Cut: ${text.length} characters in all.]`;
}

async function imagesOf(
  client: Client,
  { content = [], files = [] }: Answer,
): Promise<{ images: ImageContent[]; leftOut: number }> {
  const emitted = content
    .filter((item) => item.type === "image")
    .map(({ mime_type, data_b64 }) => ({
      mimeType: mime_type,
      size: Buffer.byteLength(data_b64, "base64"),
      read: async () => data_b64,
    }));
  const written = files.flatMap((file) => {
    const mimeType = IMAGE_TYPES[extname(file.name).toLowerCase()];
    const read = async () => Buffer.from(await client.download(file)).toString("base64");
    return mimeType ? [{ mimeType, size: file.size, read }] : [];
  });

  const images: ImageContent[] = [];
  let roomBytes = MAX_IMAGE_BYTES;
  for (const { mimeType, size, read } of [...emitted, ...written]) {
    // A picture that is missing must not make a call that ran look failed.
    const data = size <= roomBytes && (await read().catch(() => undefined));
    if (!data) continue;
    images.push({ type: "image", mimeType, data });
    roomBytes -= size;
  }
  return { images, leftOut: emitted.length + written.length - images.length };
}
