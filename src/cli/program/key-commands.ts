import type { BerthCommand } from "./declare.ts";

export function declareKeyCommands(program: BerthCommand): void {
  const keys = program.command("keys").description("make and revoke API keys, each for one project");
  const load = () => import("../commands/keys.ts");
  keys
    .command("create [name]")
    .description("make a key, and its project if that is new")
    .settings(["dataDir", "project"])
    .runs(load, "createKey");
  keys
    .command("list")
    .description("list the keys of all projects")
    .option("--json", "print JSON")
    .settings(["dataDir"])
    .runs(load, "listKeys");
  keys.command("revoke <id>").description("refuse a key from now on").settings(["dataDir"]).runs(load, "revokeKey");
}
