import { type Command, Option } from "commander";
import type { PackageOptions } from "../package-session.ts";
import { exitWith, settingsFrom, withSettings } from "./declare.ts";

const SOURCES = `
Sources:
  https://HOST/REPO.git//FOLDER#^1.2   git; after # comes a range, tag, branch or commit
  git@HOST:REPO.git//FOLDER            git over SSH
  github:OWNER/REPO/FOLDER             short for https://github.com/OWNER/REPO//FOLDER
  oci://HOST/NAME#^1.2                 a registry
  ../FOLDER                            a folder on this machine`;

export function declarePackageCommands(program: Command): void {
  program.commandsGroup("Manage an agent's skills and version:");
  const inFolder = (name: string, description: string): Command =>
    program.command(name).description(description).option("-C, --dir <folder>", "the agent's folder", ".");
  const fetching = (name: string, description: string): Command =>
    withSettings(inFolder(name, description).option("--offline", "use only the cache"), ["cacheDir"]);

  fetching("add", "require a skill in AGENTS.md, install it and lock it")
    .argument("<sources...>", "where each skill is")
    .option("--as <name>", "install it under another name")
    .addHelpText("after", SOURCES)
    .action(exitWith(async (sources, options) => (await import("../commands/add.ts")).add(sources, complete(options))));

  fetching("remove", "drop a skill, and whatever only it required")
    .argument("<names...>", "skills that AGENTS.md requires")
    .action(
      exitWith(async (names, options) => (await import("../commands/remove.ts")).remove(names, complete(options))),
    );

  fetching("install", "install the required skills, keeping to agents.lock")
    .argument("[folder]", "the same as --dir")
    .option("--frozen", "fail if the lock would have to change; for CI")
    .addOption(new Option("--fix-lock", "settle a merge conflict in agents.lock").conflicts("frozen"))
    .action(
      exitWith(async (folder, options) => (await import("../commands/install.ts")).install(complete(options, folder))),
    );

  fetching("update", "move skills to the newest versions in range, showing what changes first")
    .argument("[names...]", "the skills to update; by default all")
    .option("-y, --yes", "accept changes that need review")
    .option("--dry-run", "show the changes and write nothing")
    .action(
      exitWith(async (names, options) => (await import("../commands/update.ts")).update(names, complete(options))),
    );

  fetching("outdated", "list the skills that have newer releases; exits with 1 if any has")
    .argument("[folder]", "the same as --dir")
    .option("--json", "print the list as JSON")
    .action(
      exitWith(async (folder, options) =>
        (await import("../commands/outdated.ts")).outdated(complete(options, folder)),
      ),
    );

  inFolder("tree", "show the installed skills, who requires them and what they need")
    .argument("[folder]", "the same as --dir")
    .option("--json", "print the skills as JSON")
    .action(exitWith(async (folder, options) => (await import("../commands/tree.ts")).tree(complete(options, folder))));

  inFolder("version", "print or raise the version of an agent or skill")
    .argument("[part]", "major, minor or patch")
    .argument("[folder]", "the same as --dir")
    .action(
      exitWith(async (part, folder, { dir }) => (await import("../commands/version.ts")).version(part, folder ?? dir)),
    );
}

function complete<Options extends PackageOptions>(options: Options, folder?: string): Options {
  return { ...options, dir: folder ?? options.dir, cacheDir: settingsFrom(options).cacheDir };
}
