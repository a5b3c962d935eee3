import type { Changes } from "@onetake/wire";

/** Sends `changed` to the worker. The bytes are those of its parts. */
export type Emit = (changes: Changes, bytes?: Buffer) => void;

export function noChanges(): Changes {
  return {
    parts: [],
    removedParts: [],
    files: [],
    removedFiles: [],
    droppedFiles: [],
    unsaved: [],
  };
}

export function isEmpty(changes: Changes): boolean {
  return Object.values(changes).every((list) => list.length === 0);
}
