import { Option } from "commander";
import { type BerthCommand, collect } from "./declare.ts";

export function grantOption(): Option {
  const help = "give the agent this variable, credential, environment or internal host, this once; may be repeated";
  return new Option("--grant <name>", help).argParser(collect);
}

export function declareGrantCommands(program: BerthCommand): void {
  const grants = program.command("grants").description("see and withdraw what you have granted to agents' folders");
  const load = () => import("../commands/grants.ts");
  grants
    .command("list")
    .description("list the remembered grants")
    .option("--json", "print JSON")
    .settings(["dataDir"])
    .runs(load, "listGrants");
  grants
    .command("rm")
    .description("withdraw a folder's grants")
    .argument("<folder>", "as `berth grants list` shows it")
    .argument("[names...]", "by default all")
    .settings(["dataDir"])
    .runs(load, "removeGrants");
}
