import { type BrowserOptions, DEFAULT_VIEWPORT } from "@onetake/contract";
import type { Tabs } from "./tabs.ts";
import { Tab, type Target, type Viewport } from "./target.ts";

type Options = Pick<BrowserOptions, "viewport" | "locale" | "timezone" | "user_agent">;

const TAKEOVER_DELAYS_MS = [0, 30, 200, 1500];

/** Applies a browser's options on the supervisor's sessions, where they outlive any executor. */
export class Emulation {
  viewport: Viewport = DEFAULT_VIEWPORT;
  private readonly tabs: Tabs;
  private readonly ownUserAgent: string;
  private options: Options = {};

  constructor(tabs: Tabs, ownUserAgent: string) {
    this.tabs = tabs;
    this.ownUserAgent = ownUserAgent;
    tabs.onAttach((target) => {
      if (!(target instanceof Tab)) return this.identify(target);
      target.session.on("Page.frameNavigated", ({ frame }) => {
        if (!frame.parentId && tabs.list().length > 1) this.identifyAgain();
      });
      return Promise.all([this.identify(target), this.resize(target)]);
    });
    tabs.onDetach((target) => target instanceof Tab && this.identifyAgain());
  }

  get userAgent(): string | undefined {
    return this.options.user_agent;
  }

  /** For the targets that there are, and for all to come. */
  async configure(options: Options): Promise<void> {
    this.options = {
      ...options,
      timezone: options.timezone && asChromiumSpellsIt(options.timezone),
    };
    const viewport = options.viewport ?? DEFAULT_VIEWPORT;
    await Promise.all([
      ...this.tabs.targets().map((target) => this.identify(target)),
      viewport !== this.viewport && this.setViewport(viewport),
    ]);
  }

  /** Of one tab, or else of every tab there is and will be. */
  async setViewport(viewport: Viewport, only?: Tab): Promise<void> {
    if (!only) this.viewport = viewport;
    await Promise.all(
      (only ? [only] : this.tabs.list()).map((tab) => {
        tab.viewport = only && viewport;
        return this.resize(tab);
      }),
    );
  }

  /** Chromium ignores an override that it believes it has, so each is cleared first. */
  restoreViewports(): void {
    for (const tab of this.tabs.list()) {
      if (tab.crashed) continue;
      void tab.session.trySend("Emulation.clearDeviceMetricsOverride");
      void this.resize(tab);
    }
  }

  private resize(tab: Tab): Promise<unknown> {
    const { width, height } = tab.viewport ?? this.viewport;
    return tab.session.trySend("Emulation.setDeviceMetricsOverride", {
      width,
      height,
      screenWidth: width,
      screenHeight: height,
      deviceScaleFactor: 1,
      mobile: false,
    });
  }

  /**
   * Locale and time zone belong to a process, and are held by the first of its tabs to ask. When
   * that one leaves, which no event tells exactly, another must take them over.
   */
  private identifyAgain(): void {
    if (!this.options.locale && !this.options.timezone) return;
    const identifyAll = (): unknown => this.tabs.list().map((tab) => this.identify(tab));
    for (const delayMs of TAKEOVER_DELAYS_MS) setTimeout(identifyAll, delayMs);
  }

  private identify({ session }: Target): Promise<unknown> {
    const { locale, timezone, user_agent } = this.options;
    return Promise.all([
      locale && session.trySend("Emulation.setLocaleOverride", { locale }),
      timezone && session.trySend("Emulation.setTimezoneOverride", { timezoneId: timezone }),
      (locale || user_agent) &&
        session.trySend("Network.setUserAgentOverride", {
          userAgent: user_agent ?? this.ownUserAgent,
          acceptLanguage: locale,
        }),
    ]);
  }
}

/** The API takes a zone in any case, and Chromium in one. */
function asChromiumSpellsIt(timeZone: string): string {
  return new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone;
}
