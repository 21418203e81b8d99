import { Command, InvalidArgumentError, Option } from "commander";
import { readSettings, SETTINGS, type SettingName, type Settings } from "../../settings/settings.ts";

const SERVER_ONLY: SettingName[] = [
  "host",
  "port",
  "consoleHosts",
  "logLevel",
  "allowedProviders",
  "maxAgents",
  "runDays",
  "maxRuns",
  "maxQueuedRuns",
  "drainSeconds",
  "environmentDays",
];
const ALL = SETTINGS.map(({ name }) => name).filter((name) => name !== "server");

/** The settings that each kind of command shows as flags. Variables reach every command. */
export const FLAGS = {
  serve: ALL.filter((name) => name !== "project"),
  run: ALL.filter((name) => !SERVER_ONLY.includes(name)),
  manage: ["server", "dataDir", "project"],
} satisfies Record<string, SettingName[]>;

/** It returns the exit code, or nothing for 0. */
type Handler = (...args: unknown[]) => Promise<number | undefined>;

/** A handler is named by its module and export, and loaded only when it runs. That keeps `--help` quick. */
export class BerthCommand extends Command {
  private settingNames?: SettingName[];

  override createCommand(name?: string): BerthCommand {
    return new BerthCommand(name);
  }

  /** Has the settings read for the handler. Those that are named are flags too; the others come only from variables. */
  settings(names: SettingName[]): this {
    this.settingNames = names;
    for (const { name, flag, description, fallback } of SETTINGS) {
      if (!flag || !names.includes(name)) continue;
      const help = fallback === undefined ? description : `${description} (default: ${fallback})`;
      this.addOption(
        new Option(`${flag} <value>`, help).helpGroup("Settings (--data-dir is also BERTH_DATA_DIR, and so on):"),
      );
    }
    return this;
  }

  /** The handler gets the arguments, then the command's own options, and then the settings if it declares any. */
  runs<Module>(load: () => Promise<Module>, name: keyof Module): void {
    this.action(async () => {
      const { args, settings } = this.input();
      process.exitCode = await ((await load())[name] as Handler)(...args, settings);
    });
  }

  /** Like `runs`, but the handler first gets the API: of this machine's data folder, or of `--server`. */
  manages<Module>(load: () => Promise<Module>, name: keyof Module): void {
    this.settings(FLAGS.manage).action(async () => {
      const { args, settings } = this.input();
      const handler = (await load())[name] as Handler;
      const api = await (await import("../api.ts")).Api.open(settings as Settings);
      process.exitCode = await handler(api, ...args, settings).finally(api.close);
    });
  }

  /** A command's own option, such as --search, may share its name with a setting that it does not declare. */
  private input(): { args: unknown[]; settings?: Settings } {
    const given = Object.entries(this.opts());
    const isSetting = ([name]: [string, unknown]): unknown => this.settingNames?.includes(name as SettingName);
    return {
      args: [...this.processedArgs, Object.fromEntries(given.filter((option) => !isSetting(option)))],
      settings: this.settingNames && readSettings(Object.fromEntries(given.filter(isSetting)), process.env),
    };
  }
}

/** For an option that may be repeated. */
export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function wholeNumber(text: string): number {
  if (/^[1-9]\d{0,14}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number above zero.");
}
