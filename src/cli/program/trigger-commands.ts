import type { BerthCommand } from "./declare.ts";

export function declareTriggerCommands(program: BerthCommand): void {
  const triggers = program.command("triggers").description("run agents on a schedule, while berth serve is running");
  const load = () => import("../commands/triggers.ts");
  triggers
    .command("create <agent> <task>")
    .description("schedule a task for a saved or base agent, and print the trigger's id")
    .requiredOption("--schedule <cron>", 'five fields, such as "0 9 * * mon-fri"')
    .option("--time-zone <name>", "an IANA name (default: this machine's)")
    .option("--name <text>", "a name to show in lists")
    .option("--env <id>", "run in this environment, and not in a new one")
    .option("--timeout <seconds>", "stop a run after this long (default: 600)")
    .option("--max-failures <count>", "stop the trigger after this many failures in a row (default: 5)")
    .manages(load, "createTrigger");
  triggers.command("list").description("list triggers").option("--json", "print JSON").manages(load, "listTriggers");
  triggers.command("get <id>").description("print a trigger as JSON").manages(load, "getTrigger");
  triggers.command("pause <id>").description("stop scheduling runs").manages(load, "pauseTrigger");
  triggers
    .command("resume <id>")
    .description("schedule runs again, and forget failures")
    .manages(load, "resumeTrigger");
  triggers.command("run <id>").description("start a run now, even if paused").manages(load, "runTrigger");
  triggers
    .command("history <id>")
    .description("list executions, newest first")
    .option("--limit <count>", "how many", "20")
    .option("--json", "print JSON")
    .manages(load, "showHistory");
  triggers.command("rm <id>").description("delete a trigger; its history stays").manages(load, "removeTrigger");
}
