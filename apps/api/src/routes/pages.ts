import { readFile } from "node:fs/promises";
import type { FastifyInstance } from "fastify";

/** The pages hold an API key and show what tenants wrote: they run and reach nothing but us. */
const HEADERS = {
  "content-security-policy": [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' blob: data:",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
  ].join("; "),
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cache-control": "no-cache",
};

const PAGES = {
  "/": shell("Onetake", "dashboard.js"),
  "/docs": shell("Onetake API reference", "reference.js"),
};

/** Built from apps/dashboard into `assets`, beside the bundle that holds this file. */
const ASSET_TYPES = {
  "dashboard.js": "text/javascript; charset=utf-8",
  "reference.js": "text/javascript; charset=utf-8",
  "style.css": "text/css; charset=utf-8",
  "icon.svg": "image/svg+xml",
};

/** The dashboard and the API reference. They hold no data, so they take no key. */
export async function pages(app: FastifyInstance): Promise<void> {
  for (const [path, html] of Object.entries(PAGES)) {
    app.get(path, (_, reply) => reply.headers(HEADERS).type("text/html; charset=utf-8").send(html));
  }
  for (const [name, type] of Object.entries(ASSET_TYPES)) {
    let bytes: Buffer | undefined;
    app.get(`/assets/${name}`, async (_, reply) => {
      bytes ??= await readFile(new URL(`assets/${name}`, import.meta.url));
      return reply.headers(HEADERS).type(type).send(bytes);
    });
  }
}

function shell(title: string, script: string): string {
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<link rel="icon" href="assets/icon.svg">
<link rel="stylesheet" href="assets/style.css">
<script type="module" src="assets/${script}"></script>
</html>
`;
}
