import type { Command } from "commander";
import type { Api } from "../api.ts";
import { exitWith, FLAGS, settingsFrom, withSettings } from "./declare.ts";

type Arguments = Parameters<Parameters<Command["action"]>[0]>;

/** A command that works through the API: of this machine's data folder, or of `--server`. */
export function managing(command: Command, act: (api: Api, ...args: Arguments) => Promise<number | undefined>): void {
  withSettings(command, FLAGS.manage).action(
    exitWith(async (...args) => {
      // A command's own option, such as --search, may share its name with some other setting.
      const flags = Object.fromEntries(FLAGS.manage.map((name) => [name, command.getOptionValue(name)]));
      const api = await (await import("../api.ts")).Api.open(settingsFrom(flags));
      try {
        return (await act(api, ...args)) ?? 0;
      } finally {
        await api.close();
      }
    }),
  );
}
