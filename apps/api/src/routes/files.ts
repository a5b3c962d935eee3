import { Readable } from "node:stream";
import {
  isFileName,
  type Limits,
  pageQuery,
  Refusal,
  type RefusalCode,
  type StoredFile,
  storedFile,
} from "@onetake/contract";
import { type Blob, type Folder, fileUrl } from "@onetake/store";
import contentDisposition from "content-disposition";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import type { ApiContext } from "../context.ts";
import { overLimit } from "../errors.ts";
import { callIdOf, param, parse } from "../input.ts";
import { documented } from "../openapi.ts";
import { pageOf, sendPage } from "../pagination.ts";
import { findSession } from "../session-input.ts";

const BYTES = "application/octet-stream";

const OVER_LIMIT: Partial<Record<keyof Limits, RefusalCode>> = {
  sessionFiles: "too_many_files",
  tenantFileBytes: "storage_full",
};

function fileNameOf(request: FastifyRequest): string {
  const name = param(request, "*");
  if (!isFileName(name)) throw new Refusal("file_name_invalid");
  return name;
}

function listing(folder: Folder, name: string, { size }: Blob): StoredFile {
  return { name, size, url: fileUrl(folder, name) };
}

function unconfirmed(hint: string): Refusal {
  const message = "Too few Redis replicas confirmed the change, so a failover may undo it.";
  return new Refusal("store_unavailable", { message, hint });
}

export function fileRoutes(app: FastifyInstance, { store, limits }: ApiContext): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", (_request, _body, done) => done(null));

  async function sessionFolder(request: FastifyRequest): Promise<Folder> {
    return {
      tenant: request.tenant,
      session: (await findSession(store, request)).session.session_id,
    };
  }

  async function findFile(folder: Folder, name: string): Promise<Blob> {
    const blob = (await store.files.list(folder))?.get(name);
    if (!blob) throw new Refusal("file_not_found");
    return blob;
  }

  /** A browser must save it, never show it: a page of our origin could read the dashboard's key. */
  async function download(
    folder: Folder,
    request: FastifyRequest,
    reply: FastifyReply,
  ): Promise<FastifyReply> {
    const name = fileNameOf(request);
    const blob = await findFile(folder, name);
    return reply
      .type(BYTES)
      .header("content-length", blob.size)
      .header(
        "content-disposition",
        contentDisposition(name, { fallback: name.replace(/[^\x20-\x7e]/g, "_") }),
      )
      .header("x-content-type-options", "nosniff")
      .header("content-security-policy", "sandbox; default-src 'none'")
      .send(Readable.from(store.files.read(blob), { objectMode: false }));
  }

  app.get(
    "/browsers/:session/files",
    documented("List a session's files", { query: pageQuery, response: storedFile.array() }),
    async (request, reply) => {
      const page = parse(pageQuery, { limit: 1000, ...(request.query as object) });
      const folder = await sessionFolder(request);
      const files = [...((await store.files.list(folder)) ?? [])].sort(([a], [b]) =>
        a < b ? -1 : 1,
      );
      return sendPage(
        reply,
        page,
        pageOf(
          files.map(([name, blob]) => listing(folder, name, blob)),
          page,
        ),
      );
    },
  );

  app.get(
    "/browsers/:session/files/*",
    documented("Download a file", { bytes: BYTES }),
    async (request, reply) => download(await sessionFolder(request), request, reply),
  );

  app.get(
    "/calls/:call/files/*",
    documented("Download a throwaway call's file", { bytes: BYTES }),
    (request, reply) =>
      download({ tenant: request.tenant, call: callIdOf(request) }, request, reply),
  );

  app.put(
    "/browsers/:session/files/*",
    documented("Upload a file", { takesBytes: true, response: storedFile }),
    async (request) => {
      const name = fileNameOf(request);
      const folder = await sessionFolder(request);
      if (Number(request.headers["content-length"]) > limits.fileBytes)
        throw overLimit("too_large", "fileBytes", limits);
      if (store.health.isMemoryFull) throw new Refusal("storage_full");
      // Left open when the limit cuts it short, so that the refusal can still be sent.
      const body = request.raw.iterator({ destroyOnReturn: false });
      const put = await store.files.put(folder, name, body).finally(() => request.raw.resume());
      switch (put.outcome) {
        case "stored":
          if (!put.confirmed) throw unconfirmed("Upload it again.");
          return listing(folder, name, put.blob);
        case "no_folder":
          throw new Refusal("session_not_found");
        case "over_limit":
          throw overLimit(OVER_LIMIT[put.limit] ?? "too_large", put.limit, limits);
      }
    },
  );

  app.delete(
    "/browsers/:session/files/*",
    documented("Delete a file", { status: 204 }),
    async (request, reply) => {
      const name = fileNameOf(request);
      const folder = await sessionFolder(request);
      const confirmed = await store.files.remove(folder, name, await findFile(folder, name));
      if (confirmed) return reply.code(204).send();
      // A retry would find no file, and say only that.
      reply.header("x-should-retry", "false");
      throw unconfirmed("The file is deleted for now. Look again after a failover.");
    },
  );
}
