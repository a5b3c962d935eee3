import { createHash } from "node:crypto";

/** A stream of choices that depends only on its names, so that each user of a seed has its own. */
export function randomOf(...names) {
  let drawn = 0;
  const fraction = () =>
    createHash("sha1").update(`${names} ${drawn++}`).digest().readUInt32BE() / 2 ** 32;
  const between = (low, high) => low + Math.floor(fraction() * (high - low + 1));
  return {
    between,
    chance: (probability) => fraction() < probability,
    pick: (items) => items[between(0, items.length - 1)],
    /** Gives a name, each as often as its weight says. */
    weighted(weights) {
      const entries = Object.entries(weights);
      let rest = fraction() * entries.reduce((sum, [, weight]) => sum + weight, 0);
      return entries.find(([, weight]) => {
        rest -= weight;
        return rest < 0;
      })[0];
    },
    shuffled: (items) =>
      items
        .map((item) => ({ item, place: fraction() }))
        .sort((a, b) => a.place - b.place)
        .map(({ item }) => item),
  };
}
