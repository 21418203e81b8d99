import type { BerthCommand } from "./declare.ts";

export function declareRegistryCommands(program: BerthCommand): void {
  program.commandsGroup("Share agents and skills:");

  program
    .command("publish")
    .description("push an agent or a skill to an OCI registry, under its version")
    .usage("[folder] oci://HOST/NAME [options]")
    .argument("[folder]", "the agent's or skill's folder; by default the current one")
    .argument("[reference]", "where to push it")
    .option("--dry-run", "check it, list its files and print its digest, but send nothing")
    .runs(() => import("../commands/publish.ts"), "publish");

  program
    .command("pull")
    .description("fetch and verify an agent or a skill")
    .argument("<reference>", "oci://HOST/NAME:VERSION or oci://HOST/NAME@sha256:…; with neither, the newest version")
    .argument("[folder]", "a new folder for it; by default the last part of NAME")
    .runs(() => import("../commands/pull.ts"), "pull");

  program
    .command("index")
    .description("make a JSON catalogue of registries and git repositories")
    .argument("<list>", "a file with one oci://HOST/NAME, oci://HOST/PREFIX/* or git URL on each line")
    .option("--out <file>", "where to write it; by default standard output")
    .runs(() => import("../commands/index.ts"), "index");

  program
    .command("search")
    .description("find agents and skills in a catalogue")
    .argument("[words...]", "all must be in the name, description or source; with none, everything is listed")
    .requiredOption("--index <place>", "the file or URL of a catalogue that `berth index` made")
    .option("--json", "print the entries as JSON")
    .runs(() => import("../commands/search.ts"), "search");
}
