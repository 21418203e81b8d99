import { Command, Option } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { readSettings, SETTINGS, type SettingName, type Settings } from "../settings/settings.ts";

const SERVER_ONLY: SettingName[] = ["host", "port", "logLevel", "allowedProviders"];

/** Each command is loaded only when it runs, which keeps `berth --help` quick. */
export function createProgram(): Command {
  const program = new Command("berth")
    .description("Run agents that are folders of Markdown, in a Linux sandbox, with any model.")
    .version(manifest.version)
    .showHelpAfterError("Add --help to see the usage.")
    .exitOverride();

  program
    .command("init")
    .description("scaffold an agent that can be tried without a key")
    .argument("[folder]", "where to put it", ".")
    .action(exitWith(async (folder) => (await import("./commands/init.ts")).init(folder)));

  const run = program
    .command("run")
    .description("run an agent on a task")
    .usage('[folder] "task" [options]')
    .argument("[folder]", "the agent's folder; by default the current one")
    .argument("[task]", "what to do; - reads it from standard input")
    .option("--file <path>", "copy a file or folder into /workspace; may be repeated", collect)
    .option("--out <dir>", "bring back the files that this run made or changed")
    .option("--overwrite", "let --out replace files that exist")
    .option("-c, --continue", "go on with this folder's last conversation and files")
    .option("--json", "print the whole result as JSON")
    .addHelpText("after", "\nExit codes: 0 done, 1 failed, 2 could not run, 3 paused, 130 cancelled.");
  withSettings(run, SERVER_ONLY).action(
    exitWith(async (first, second, options) =>
      (await import("./commands/run.ts")).run(first, second, options, settingsFrom(options)),
    ),
  );

  program
    .command("lint")
    .description("check an agent's files")
    .argument("[folder]", "the agent's folder", ".")
    .option("--strict", "fail on warnings too")
    .option("--json", "print the findings as JSON")
    .action(exitWith(async (folder, options) => (await import("./commands/lint.ts")).lint(folder, options)));

  withSettings(program.command("serve").description("serve the Managed Agents API")).action(
    exitWith(async (options) => (await import("./commands/serve.ts")).serve(settingsFrom(options))),
  );

  withSettings(
    program.command("doctor").description("check the sandbox, its limits and the model"),
    SERVER_ONLY,
  ).action(exitWith(async (options) => (await import("./commands/doctor.ts")).doctor(settingsFrom(options))));

  program
    .command("setup")
    .description("install bubblewrap and the sandbox's basic tools with the system's package manager")
    .option("--dry-run", "only print the commands")
    .action(exitWith(async (options) => (await import("./commands/setup.ts")).setup(options)));

  return program;
}

type Action = Parameters<Command["action"]>[0];

function exitWith(command: (...args: Parameters<Action>) => Promise<number>): Action {
  return async (...args) => {
    process.exitCode = await command(...args);
  };
}

function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

function withSettings(command: Command, except: SettingName[] = []): Command {
  for (const { name, flag, description, fallback } of SETTINGS) {
    if (!flag || except.includes(name)) continue;
    const help = fallback === undefined ? description : `${description} (default: ${fallback})`;
    command.addOption(
      new Option(`${flag} <value>`, help).helpGroup("Settings (--data-dir is also BERTH_DATA_DIR, and so on):"),
    );
  }
  return command;
}

function settingsFrom(options: Partial<Record<SettingName, unknown>>): Settings {
  return readSettings(options, process.env);
}
