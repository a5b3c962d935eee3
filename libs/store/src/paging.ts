import type { PageQuery } from "@onetake/contract";

const STRETCH = 250;

export interface Page<Item> {
  items: Item[];
  hasMore: boolean;
}

export interface Stretch {
  before: string;
  skip: number;
  count: number;
}

/** Fills a page from stretches of an index, each short enough not to hold Redis up. */
export async function readPage<Item>(
  { limit, offset }: PageQuery,
  isFiltered: boolean,
  read: (stretch: Stretch) => Promise<{ items: Item[]; cursor?: string }>,
): Promise<Page<Item>> {
  const items: Item[] = [];
  let toDrop = isFiltered ? offset : 0;
  let stretch = {
    before: "+inf",
    skip: offset - toDrop,
    count: isFiltered ? STRETCH : Math.min(limit + 1, STRETCH),
  };
  while (items.length <= limit) {
    const { items: found, cursor } = await read(stretch);
    items.push(...found.slice(toDrop));
    toDrop = Math.max(0, toDrop - found.length);
    if (cursor === undefined) break;
    stretch = { ...stretch, before: cursor, skip: 0 };
  }
  return { items: items.slice(0, limit), hasMore: items.length > limit };
}
