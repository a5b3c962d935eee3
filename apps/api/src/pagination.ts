import type { PageQuery } from "@onetake/contract";
import type { Page } from "@onetake/store";
import type { FastifyReply } from "fastify";

export function sendPage<Item>(
  reply: FastifyReply,
  { offset }: PageQuery,
  { items, hasMore }: Page<Item>,
): Item[] {
  reply.header("x-has-more", String(hasMore));
  // Zero on the last page, as Kernel's SDK expects.
  reply.header("x-next-offset", hasMore ? offset + items.length : 0);
  return items;
}

export function pageOf<Item>(all: Item[], { limit, offset }: PageQuery): Page<Item> {
  return { items: all.slice(offset, offset + limit), hasMore: all.length > offset + limit };
}
