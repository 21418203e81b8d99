import type { Command } from "commander";
import { exitWith, FLAGS, settingsFrom, withSettings } from "./declare.ts";

export function declareHostCommands(program: Command): void {
  program.commandsGroup("Operate this machine:");

  withSettings(program.command("serve").description("serve the Managed Agents API"), FLAGS.serve).action(
    exitWith(async (options) => (await import("../commands/serve.ts")).serve(settingsFrom(options))),
  );

  withSettings(program.command("console").description("print a link that signs in to the web console"), [
    ...FLAGS.manage,
    "host",
    "port",
  ]).action(
    exitWith(async (options) => (await import("../commands/console.ts")).printConsoleLink(settingsFrom(options))),
  );

  withSettings(program.command("doctor").description("check the sandbox, its limits and the model"), FLAGS.run).action(
    exitWith(async (options) => (await import("../commands/doctor.ts")).doctor(settingsFrom(options))),
  );

  withSettings(program.command("backup <file>").description("write the whole data folder to one archive"), [
    "dataDir",
  ]).action(
    exitWith(async (file, options) => (await import("../commands/backup.ts")).backup(file, settingsFrom(options))),
  );

  withSettings(program.command("restore <file>").description("unpack a backup into an empty data folder"), [
    "dataDir",
  ]).action(
    exitWith(async (file, options) => (await import("../commands/restore.ts")).restore(file, settingsFrom(options))),
  );

  const purge = program.command("purge").description("delete the data folder, with all that is in it");
  withSettings(purge.option("--yes", "do not ask"), ["dataDir"]).action(
    exitWith(async (options) => (await import("../commands/purge.ts")).purge(options, settingsFrom(options))),
  );

  program
    .command("setup")
    .description("install bubblewrap and the sandbox's basic tools with the system's package manager")
    .option("--dry-run", "only print the commands")
    .action(exitWith(async (options) => (await import("../commands/setup.ts")).setup(options)));
}
