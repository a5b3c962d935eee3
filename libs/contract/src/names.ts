import { Refusal } from "./refusals.ts";

export const SESSION_ID_PREFIX = "ses_";
export const EXECUTOR_NAME = /^[A-Za-z0-9_-]{1,64}$/;

const SESSION_NAME = /^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$/;
const SESSION_ID = /^ses_[A-Za-z0-9_-]{1,60}$/;

/** The form in which names are compared. Checked first: lower-casing turns the Kelvin sign into a k. */
export function canonicalSessionName(name: string): string {
  const canonical = name.toLowerCase();
  if (!SESSION_NAME.test(name) || canonical.startsWith(SESSION_ID_PREFIX)) {
    throw new Refusal("session_name_invalid");
  }
  return canonical;
}

/** An id as it is, or a name in its canonical form. */
export function sessionAddress(idOrName: string): string {
  return SESSION_ID.test(idOrName) ? idOrName : canonicalSessionName(idOrName);
}

export function isFileName(name: string): boolean {
  return (
    /^[^/\\\p{Cc}\p{Cs}]+$/u.test(name) &&
    name !== "." &&
    name !== ".." &&
    new TextEncoder().encode(name).length <= 255
  );
}
