/** The command was given something that it cannot use. Nothing ran. */
export class UsageError extends Error {
  override readonly name = "UsageError";
}
