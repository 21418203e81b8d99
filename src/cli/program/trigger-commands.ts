import type { Command } from "commander";
import { managing } from "./managing.ts";

export function declareTriggerCommands(program: Command): void {
  const triggers = program.command("triggers").description("run agents on a schedule, while berth serve is running");
  const load = (): Promise<typeof import("../commands/triggers.ts")> => import("../commands/triggers.ts");
  managing(
    triggers
      .command("create <agent> <task>")
      .description("schedule a task for a saved or base agent, and print the trigger's id")
      .requiredOption("--schedule <cron>", 'five fields, such as "0 9 * * mon-fri"')
      .option("--time-zone <name>", "an IANA name (default: this machine's)")
      .option("--name <text>", "a name to show in lists")
      .option("--env <id>", "run in this environment, and not in a new one")
      .option("--timeout <seconds>", "stop a run after this long (default: 600)")
      .option("--max-failures <count>", "stop the trigger after this many failures in a row (default: 5)"),
    async (api, agent, task, options) => (await load()).createTrigger(api, agent, task, options),
  );
  managing(triggers.command("list").description("list triggers").option("--json", "print JSON"), async (api, options) =>
    (await load()).listTriggers(api, options),
  );
  managing(triggers.command("get <id>").description("print a trigger as JSON"), async (api, id) =>
    (await load()).getTrigger(api, id),
  );
  managing(triggers.command("pause <id>").description("stop scheduling runs"), async (api, id) =>
    (await load()).setStatus(api, id, "paused"),
  );
  managing(triggers.command("resume <id>").description("schedule runs again, and forget failures"), async (api, id) =>
    (await load()).setStatus(api, id, "active"),
  );
  managing(triggers.command("run <id>").description("start a run now, even if paused"), async (api, id) =>
    (await load()).runTrigger(api, id),
  );
  managing(
    triggers
      .command("history <id>")
      .description("list executions, newest first")
      .option("--limit <count>", "how many", "20")
      .option("--json", "print JSON"),
    async (api, id, options) => (await load()).showHistory(api, id, options),
  );
  managing(triggers.command("rm <id>").description("delete a trigger; its history stays"), async (api, id) =>
    (await load()).removeTrigger(api, id),
  );
}
