export { whySandboxCannotRun } from "./bubblewrap.ts";
export { PRIVATE_RANGES, parseEgressRule } from "./egress/rules.ts";
export { type HostConfig, SandboxHost } from "./host.ts";
export { type Ending, Sandbox } from "./sandbox.ts";
