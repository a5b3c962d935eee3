import { mkdir } from "node:fs/promises";
import type { BootConfig } from "@onetake/wire";
import type { CdpConnection } from "../browser/cdp.ts";
import { launchChromium } from "../browser/chromium.ts";
import { bridgeEgress } from "../browser/egress-bridge.ts";
import { Emulation } from "../browser/emulation.ts";
import { sweepOldDocuments } from "../browser/old-documents.ts";
import { Tabs } from "../browser/tabs.ts";
import { WorkFolder } from "../files/work-folder.ts";
import type { Emit } from "../state/changes.ts";
import { tempDirOf } from "./executor-process.ts";

/** The browser and the working folder: all that outlives an executor. */
export interface Stage {
  config: BootConfig;
  proxyUrl: string;
  cdp: CdpConnection;
  tabs: Tabs;
  emulation: Emulation;
  folder: WorkFolder;
  emit: Emit;
}

export async function setStage(config: BootConfig, emit: Emit): Promise<Stage> {
  await mkdir(tempDirOf(config), { recursive: true });
  const proxyUrl = await bridgeEgress(config.egressSocket);
  const cdp = await launchChromium(config, proxyUrl);
  const tabs = new Tabs(cdp.root);
  const { userAgent } = await cdp.root.send("Browser.getVersion");
  const emulation = new Emulation(tabs, userAgent);
  tabs.onAttach(sweepOldDocuments);
  const folder = new WorkFolder(tabs, config, emit);
  await Promise.all([tabs.start(), folder.claimDownloads()]);
  return { config, proxyUrl, cdp, tabs, emulation, folder, emit };
}
