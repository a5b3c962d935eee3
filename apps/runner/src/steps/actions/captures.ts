import { outputName } from "../../captures/output-name.ts";
import { askSupervisor } from "../host.ts";
import type { Actions } from "../scope.ts";

/** Stills are taken here. What goes on between calls is the supervisor's, which outlives a kill. */
export const captures: Actions<
  | "screenshot"
  | "pdf"
  | "record_start"
  | "record_stop"
  | "audio_start"
  | "audio_status"
  | "audio_stop"
  | "close"
> = {
  async screenshot({ name, full_page }, scope, target) {
    const file = outputName(name, "screenshot", ["png", "jpg", "jpeg"]);
    const options = { path: file, type: /\.png$/i.test(file) ? "png" : "jpeg" } as const;
    if (target.name) await (await target.element()).screenshot({ ...options, ...scope.inTime });
    else await scope.page.screenshot({ ...options, fullPage: full_page, ...scope.inTime });
    return { file };
  },

  async pdf({ name }, { page }) {
    const file = outputName(name, "page", ["pdf"]);
    await page.pdf({ path: file, printBackground: true });
    return { file };
  },

  record_start: ({ name }, { host }) => askSupervisor(host, "startRecording", name),
  record_stop: (_, { host }) => askSupervisor(host, "stopRecording"),
  audio_start: (_, { host }) => askSupervisor(host, "startAudio"),
  audio_status: (_, { host }) => askSupervisor(host, "audioLevels"),
  audio_stop: (_, { host }) => askSupervisor(host, "stopAudio"),
  close: (_, { host }) => askSupervisor(host, "endCaptures"),
};
