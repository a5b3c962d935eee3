declare module "*.lua" {
  /** The script with its includes, put together at build time. */
  const source: string;
  export default source;
}
