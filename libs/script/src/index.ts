export { type Plan, type PlanOptions, planScript } from "./plan.ts";
export { REDACTED, type Redactor, redact, redactor } from "./redaction.ts";
