import { execFileSync } from "node:child_process";
import { cpus, totalmem } from "node:os";
import { findProgram } from "@onetake/process";
import { type Site, startBenchSite } from "./pages.ts";
import { CHROMIUM } from "./peers/peer-process.ts";
import { row } from "./report.ts";
import { keyedNoOp, throwawayCall, warmCall } from "./works/against-peers.ts";
import {
  batchOfReads,
  droppedBodies,
  firstAnswers,
  idleSessions,
  replayOfAKey,
} from "./works/against-targets.ts";
import { interfaces } from "./works/interfaces.ts";
import { largeInputs, largeNumbers } from "./works/large-inputs.ts";
import { savingState } from "./works/saving.ts";

const TABLES: { columns: string[]; works: Record<string, (site: Site) => Promise<void>> }[] = [
  {
    columns: ["Work", "Onetake", "Peer", "Ratio", "Target"],
    works: {
      warm: warmCall,
      throwaway: throwawayCall,
      noop: keyedNoOp,
      replay: replayOfAKey,
      first: firstAnswers,
      batch: batchOfReads,
      idle: idleSessions,
      dropped: droppedBodies,
    },
  },
  { columns: ["Saved state", "Cost"], works: { state: savingState } },
  { columns: ["Feature", "HTTP", "Client", "CLI", "MCP"], works: { interfaces } },
  {
    columns: ["Input", "A tenth of it", "All of it"],
    works: { large: largeInputs, many: largeNumbers },
  },
];

const chosen = process.argv.slice(2);
const names = TABLES.flatMap(({ works }) => Object.keys(works));
if (chosen.some((name) => !names.includes(name))) {
  console.error(`Usage: npm run bench -- [${names.join("] [")}]`);
  process.exit(2);
}

const versionOf = (program: string): string | undefined =>
  /\d+\.\d+[\d.]*/.exec(
    execFileSync(program, ["--version"], { encoding: "utf8", stdio: "pipe" }),
  )?.[0];
console.log(
  `${cpus().length} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.versions.node},`,
  `Chromium ${versionOf(CHROMIUM)}, Redis ${versionOf(findProgram("redis") as string)}`,
);

const site = await startBenchSite();
for (const { columns, works } of TABLES) {
  const wanted = Object.entries(works).filter(
    ([name]) => chosen.length === 0 || chosen.includes(name),
  );
  if (wanted.length === 0) continue;
  console.log();
  row(...columns);
  row(...columns.map(() => "---"));
  for (const [, work] of wanted) await work(site);
}
process.exit(0);
