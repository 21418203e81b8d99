import { type BerthCommand, FLAGS } from "./declare.ts";

export function declareHostCommands(program: BerthCommand): void {
  program.commandsGroup("Operate this machine:");

  program
    .command("serve")
    .description("serve the Managed Agents API")
    .settings(FLAGS.serve)
    .runs(() => import("../commands/serve.ts"), "serve");

  program
    .command("console")
    .description("print a link that signs in to the web console")
    .settings([...FLAGS.manage, "host", "port"])
    .runs(() => import("../commands/console.ts"), "printConsoleLink");

  program
    .command("doctor")
    .description("check the sandbox, its limits and the model")
    .settings(FLAGS.run)
    .runs(() => import("../commands/doctor.ts"), "doctor");

  program
    .command("backup <file>")
    .description("write the whole data folder to one archive")
    .settings(["dataDir"])
    .runs(() => import("../commands/backup.ts"), "backup");

  program
    .command("restore <file>")
    .description("unpack a backup into an empty data folder")
    .settings(["dataDir"])
    .runs(() => import("../commands/restore.ts"), "restore");

  program
    .command("purge")
    .description("delete the data folder, with all that is in it")
    .option("--yes", "do not ask")
    .settings(["dataDir"])
    .runs(() => import("../commands/purge.ts"), "purge");

  program
    .command("setup")
    .description("install bubblewrap and the sandbox's basic tools with the system's package manager")
    .option("--dry-run", "only print the commands")
    .runs(() => import("../commands/setup.ts"), "setup");
}
