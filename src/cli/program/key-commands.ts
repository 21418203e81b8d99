import type { Command } from "commander";
import { exitWith, settingsFrom, withSettings } from "./declare.ts";

export function declareKeyCommands(program: Command): void {
  const keys = program.command("keys").description("make and revoke API keys, each for one project");
  const load = (): Promise<typeof import("../commands/keys.ts")> => import("../commands/keys.ts");
  withSettings(keys.command("create [name]").description("make a key, and its project if that is new"), [
    "dataDir",
    "project",
  ]).action(exitWith(async (name, options) => (await load()).createKey(name ?? "", settingsFrom(options))));
  withSettings(keys.command("list").description("list the keys of all projects").option("--json", "print JSON"), [
    "dataDir",
  ]).action(exitWith(async (options) => (await load()).listKeys(options, settingsFrom(options))));
  withSettings(keys.command("revoke <id>").description("refuse a key from now on"), ["dataDir"]).action(
    exitWith(async (id, options) => (await load()).revokeKey(id, settingsFrom(options))),
  );
}
