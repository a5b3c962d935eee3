import { deferred } from "@onetake/deadline";
import { untilSignalled } from "./lifetime.ts";
import { type LocalStack, startStack } from "./local-stack.ts";
import { createLog } from "./log.ts";
import type { Settings } from "./settings.ts";

export async function serve(settings: Settings): Promise<void> {
  const signalled = untilSignalled(createLog(settings, "warn"));
  const broken = deferred<never>();
  const stack = await startStack(settings, { interrupted: signalled, onRedisDeath: broken.reject });
  process.stdout.write(welcome(stack));
  await Promise.race([signalled, broken.promise]).finally(stack.stop);
}

function welcome({ url, apiKey, unsandboxedBecause }: LocalStack): string {
  const body = JSON.stringify({ code: `await page.goto(\`${url}/docs\`); return page.title()` });
  const warning = unsandboxedBecause
    ? `\nCode runs WITHOUT a sandbox, with your rights. ${unsandboxedBecause}\n`
    : "";
  return `
Onetake is running at ${url}
API key: ${apiKey}
Dashboard: ${url}/#key=${apiKey}
${warning}
Open a page and get its title:

  curl ${url}/execute -H 'Authorization: Bearer ${apiKey}' -H 'Content-Type: application/json' -d '${body}'

Add -H 'Idempotency-Key: first' and repeat it: the code runs once, and every answer is the same.
Ctrl-C stops everything.
`;
}
