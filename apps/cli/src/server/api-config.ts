import type { ApiConfig } from "@onetake/api";
import manifest from "../../../../package.json" with { type: "json" };
import { BadSetting, type Settings } from "./settings.ts";

export function apiConfig(settings: Settings): Omit<ApiConfig, "redis" | "log"> {
  const [apiKeys, adminKey] = [settings.apiKeys(), settings.adminKey()];
  if (apiKeys.some(({ key }) => key === adminKey))
    throw new BadSetting("ADMIN_KEY", "must not be a tenant's key");
  return {
    ...settings.store(),
    ...settings.listen(7070),
    apiKeys,
    adminKey,
    drainMs: settings.drainMs(),
    version: manifest.version,
  };
}
