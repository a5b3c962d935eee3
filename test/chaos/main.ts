import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { InvalidArgumentError, program } from "commander";
import { runCampaign } from "./campaign.ts";
import { compareScales } from "./scale.ts";
import { runSoak } from "./soak.ts";
import { evidenceOf, hardware, Summary, table } from "./summary.ts";

function positive(text) {
  if (!(Number(text) > 0)) throw new InvalidArgumentError("It must be a number above zero.");
  return Number(text);
}

program
  .command("chaos")
  .description("Runs calls under faults, then checks that the promise held")
  .option("--seed <seeds...>", "one campaign for each", ["1"])
  .option("--minutes <minutes>", "of faults, for each seed", positive, 1)
  .option("--faults-per-minute <count>", "on average", positive, 60)
  .action(async ({ seed: seeds, ...options }) => {
    const summary = new Summary();
    for (const seed of seeds) {
      const campaign = await runCampaign({ seed, ...options });
      summary.add(campaign);
      const { orders, faults, breaches } = campaign;
      console.error(
        `Seed ${seed}: ${orders.length} calls, ${faults.length} faults, ${breaches.length} breaches`,
      );
      if (breaches.length === 0) continue;
      const file = join(mkdtempSync(join(tmpdir(), "onetake-chaos-")), "evidence.json");
      writeFileSync(file, JSON.stringify(evidenceOf(campaign), null, 2));
      console.error(`The evidence is in ${file}`);
      process.exitCode = 1;
    }
    console.log(String(summary));
  });

program
  .command("soak")
  .description("Checks that memory levels off, and that cost does not grow with what is stored")
  .option("--minutes <minutes>", "how long", positive, 20)
  .option("--navigations <count>", "in the one session", positive, 2000)
  .action(async (options) => {
    const { memory, navigations, elapsedMinutes } = await runSoak(options);
    const quarters = ["First quarter", "Second", "Third", "Fourth"];
    const rows = memory.map(({ name, quartersMiB, isLevel }) => [
      name,
      ...quartersMiB,
      isLevel ? "yes" : "NO",
    ]);
    console.log(
      `${hardware()}\n\n${navigations} navigations in ${elapsedMinutes.toFixed(1)} minutes\n`,
    );
    console.log(`${table(["Median MiB", ...quarters, "Level"], rows)}\n`);
    if (!memory.every(({ isLevel }) => isLevel)) process.exitCode = 1;
    await printScales();
  });

program.command("scale").description("The second half of the soak, alone").action(printScales);

async function printScales() {
  const costs = await compareScales();
  const rows = costs.map(({ name, usual, tenfold }) => [
    name,
    usual.micros,
    tenfold.micros,
    usual.commands,
    tenfold.commands,
  ]);
  const head = [
    "Cost in Redis",
    "µs, usual",
    "µs, tenfold",
    "Commands, usual",
    "Commands, tenfold",
  ];
  console.log(table(head, rows));
  if (!costs.every(({ isFlat }) => isFlat)) process.exitCode = 1;
}

await program.parseAsync();
