import { type Command, InvalidArgumentError, Option } from "commander";
import { readSettings, SETTINGS, type SettingName, type Settings } from "../../settings/settings.ts";

type Action = Parameters<Command["action"]>[0];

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

export function exitWith(command: (...args: Parameters<Action>) => Promise<number>): Action {
  return async (...args) => {
    process.exitCode = await command(...args);
  };
}

/** For an option that may be repeated. */
export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function wholeNumber(text: string): number {
  if (/^[1-9]\d{0,14}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number above zero.");
}

export function withSettings(command: Command, names: SettingName[]): Command {
  for (const { name, flag, description, fallback } of SETTINGS) {
    if (!flag || !names.includes(name)) continue;
    const help = fallback === undefined ? description : `${description} (default: ${fallback})`;
    command.addOption(
      new Option(`${flag} <value>`, help).helpGroup("Settings (--data-dir is also BERTH_DATA_DIR, and so on):"),
    );
  }
  return command;
}

export function settingsFrom(options: Partial<Record<SettingName, unknown>>): Settings {
  return readSettings(options, process.env);
}
