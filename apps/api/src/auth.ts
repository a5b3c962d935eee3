import { hash, timingSafeEqual } from "node:crypto";
import { Refusal } from "@onetake/contract";
import type { FastifyRequest } from "fastify";

export interface ApiKey {
  tenant: string;
  key: string;
}

declare module "fastify" {
  interface FastifyRequest {
    /** Whose key the request bears. Set on every tenant's route. */
    tenant: string;
  }
}

const BEARER = /^bearer +(\S+)$/i;

/** Digests have one length whatever the keys', which a comparison in constant time needs. */
function digest(key: string): Buffer {
  return hash("sha256", key, "buffer");
}

export class Keyring {
  private readonly entries: { tenant: string; digest: Buffer }[];

  constructor(keys: ApiKey[]) {
    this.entries = keys.map(({ tenant, key }) => ({ tenant, digest: digest(key) }));
  }

  /** Looks at every key, so that the time taken tells nothing. */
  tenantOf(request: FastifyRequest): string {
    const presented = digest(BEARER.exec(request.headers.authorization ?? "")?.[1] ?? "");
    const [match] = this.entries.filter((entry) => timingSafeEqual(entry.digest, presented));
    if (!match) throw new Refusal("unauthorized");
    return match.tenant;
  }
}
