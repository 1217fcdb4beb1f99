import type { OptionRules, Provision } from "#core";
import { START_OPTIONS, type StartOptions } from "#runtime";
import type { Extension } from "./extension.ts";
import { LOAD_OPTIONS, type LoadOptions } from "./load-options.ts";
import { OPEN_OPTIONS, type OpenOptions } from "./open-options.ts";
import { RUN_OPTIONS, type RunOptions, servicesFor, type Settings, SETTINGS } from "./settings.ts";

/** The built-in options and services together with those of a list of extensions. `open` and `load` work from one. */
export class Host {
  readonly settings: OptionRules<Settings>;
  readonly openOptions: OptionRules<OpenOptions>;
  readonly runOptions: OptionRules<RunOptions>;
  readonly startOptions: OptionRules<StartOptions<RunOptions>>;
  readonly loadOptions: OptionRules<LoadOptions>;

  constructor(readonly extensions: readonly Extension[]) {
    const extended = <Rules>(own: Rules, kind: "settings" | "runOptions" | "loadOptions") =>
      extensions.reduce((rules, extension) => ({ ...rules, ...extension[kind] }), own);
    this.settings = extended(SETTINGS, "settings");
    this.openOptions = extended(OPEN_OPTIONS, "settings");
    this.runOptions = extended(RUN_OPTIONS, "runOptions");
    this.startOptions = { ...START_OPTIONS, options: this.runOptions };
    this.loadOptions = extended(LOAD_OPTIONS, "loadOptions");
  }

  services(settings: Settings): Provision[] {
    return [...servicesFor(settings), ...this.extensions.flatMap((extension) => extension.services?.(settings) ?? [])];
  }

  /** A run's options, which have been checked, as they are stored. */
  storable(options: object): object {
    return this.extensions.reduce((stored, extension) => extension.storable?.(stored) ?? stored, options);
  }
}
