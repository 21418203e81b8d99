import { Option } from "commander";
import type { BerthCommand } from "./declare.ts";

const SOURCES = `
Sources:
  https://HOST/REPO.git//FOLDER#^1.2   git; after # comes a range, tag, branch or commit
  git@HOST:REPO.git//FOLDER            git over SSH
  github:OWNER/REPO/FOLDER             short for https://github.com/OWNER/REPO//FOLDER
  oci://HOST/NAME#^1.2                 a registry
  ../FOLDER                            a folder on this machine`;

export function declarePackageCommands(program: BerthCommand): void {
  program.commandsGroup("Manage an agent's skills and version:");
  const inFolder = (name: string, description: string): BerthCommand =>
    program.command(name).description(description).option("-C, --dir <folder>", "the agent's folder", ".");
  const fetching = (name: string, description: string): BerthCommand =>
    inFolder(name, description).option("--offline", "use only the cache").settings(["cacheDir"]);

  fetching("add", "require a skill in AGENTS.md, install it and lock it")
    .argument("<sources...>", "where each skill is")
    .option("--as <name>", "install it under another name")
    .addHelpText("after", SOURCES)
    .runs(() => import("../commands/add.ts"), "add");

  fetching("remove", "drop a skill, and whatever only it required")
    .argument("<names...>", "skills that AGENTS.md requires")
    .runs(() => import("../commands/remove.ts"), "remove");

  fetching("install", "install the required skills, keeping to agents.lock")
    .argument("[folder]", "the same as --dir")
    .option("--frozen", "fail if the lock would have to change; for CI")
    .addOption(new Option("--fix-lock", "settle a merge conflict in agents.lock").conflicts("frozen"))
    .runs(() => import("../commands/install.ts"), "install");

  fetching("update", "move skills to the newest versions in range, showing what changes first")
    .argument("[names...]", "the skills to update; by default all")
    .option("-y, --yes", "accept changes that need review")
    .option("--dry-run", "show the changes and write nothing")
    .runs(() => import("../commands/update.ts"), "update");

  fetching("outdated", "list the skills that have newer releases; exits with 1 if any has")
    .argument("[folder]", "the same as --dir")
    .option("--json", "print the list as JSON")
    .runs(() => import("../commands/outdated.ts"), "outdated");

  inFolder("tree", "show the installed skills, who requires them and what they need")
    .argument("[folder]", "the same as --dir")
    .option("--json", "print the skills as JSON")
    .settings([])
    .runs(() => import("../commands/tree.ts"), "tree");

  inFolder("version", "print or raise the version of an agent or skill")
    .argument("[part]", "major, minor or patch")
    .argument("[folder]", "the same as --dir")
    .runs(() => import("../commands/version.ts"), "version");
}
