import { REFUSALS, type RefusalCode } from "@onetake/contract";
import { RequestError } from "./errors.ts";

/** A URL drops an empty or dotted segment however it is escaped, and so names another route. */
export function segment(text: string, code: RefusalCode): string {
  if (/^\.{0,2}$/.test(text)) {
    throw new RequestError({ code, message: REFUSALS[code], dispatched: "no" });
  }
  return encodeURIComponent(text);
}

export function sessionPath(idOrName: string): string {
  return `/browsers/${segment(idOrName, "session_name_invalid")}`;
}

export function callPath(callId: string): string {
  return `/calls/${segment(callId, "call_not_found")}`;
}

export function filePath(ownerPath: string, name: string): string {
  return `${ownerPath}/files/${segment(name, "file_name_invalid")}`;
}

export function withQuery(path: string, query: object): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}
