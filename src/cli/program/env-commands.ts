import { InvalidArgumentError } from "commander";
import { type BerthCommand, collect } from "./declare.ts";

export function declareEnvCommands(program: BerthCommand): void {
  const envs = program.command("envs").description("manage environments and their files");
  const load = () => import("../commands/envs.ts");
  const loadFiles = () => import("../commands/envs-files.ts");
  const creating = (usage: string, description: string): BerthCommand =>
    envs
      .command(usage)
      .description(description)
      .option("--allow <host>", "allow only these hosts; may be repeated", collect)
      .option("--offline", "allow no network");

  envs
    .command("list")
    .description("list environments")
    .option("--json", "print JSON")
    .manages(load, "listEnvironments");
  envs.command("get <id>").description("print an environment as JSON").manages(load, "showEnvironment");
  creating("create", "create one, and print its id").manages(load, "createEnvironment");
  creating("fork <id>", "copy one, and print the copy's id").manages(load, "forkEnvironment");
  envs.command("rm <id...>").description("delete environments and their files").manages(load, "removeEnvironments");
  envs
    .command("prune")
    .description("show the environments that have not been used for a while, with their sizes, and delete them")
    .option("--days <number>", "idle for at least this many days", days, 7)
    .option("-y, --yes", "delete them without asking")
    .manages(() => import("../commands/envs-prune.ts"), "prune");
  envs
    .command("ls <id> [path]")
    .description("list a folder")
    .option("-r, --recursive", "list its subfolders too")
    .option("--json", "print JSON")
    .manages(loadFiles, "listFiles");
  envs
    .command("pull <id> [path]")
    .description("copy a file, a folder's content, or else all of the agent's work, to this machine")
    .requiredOption("--out <folder>", "where the files go")
    .option("--overwrite", "also replace files that you edited, or that did not come from this environment")
    .option("--json", "print what was saved and left out as JSON")
    .manages(loadFiles, "pull");
  envs
    .command("patch <id> [repository]")
    .description("print all that has changed in its repository since it was supplied, for git apply")
    .manages(() => import("../commands/runs-checkpoints.ts"), "printPatch");
  envs
    .command("push <id> <source> [path]")
    .description("copy a file or a folder's content to a path (default: its name under /workspace)")
    .option("--overwrite", "replace files that exist")
    .option("--json", "print what was sent and left out as JSON")
    .manages(loadFiles, "push");
  envs
    .command("shell <id> [command...]")
    .description("open a shell, or run the command after -- and exit with its code")
    .option("-t, --tty", "give the command a terminal")
    .manages(() => import("../commands/envs-shell.ts"), "shell");
  envs
    .command("forward")
    .description("show a server that runs in the sandbox on a loopback port of this machine")
    .argument("<id>")
    .argument("<port>", "the server's port in the sandbox", portFrom(1))
    .option("--local-port <port>", "listen on this port instead of the same; 0 for any free one", portFrom(0))
    .manages(() => import("../commands/envs-forward.ts"), "forward");
}

function portFrom(lowest: number): (text: string) => number {
  return (text) => {
    if (/^\d{1,5}$/.test(text) && Number(text) >= lowest && Number(text) <= 65_535) return Number(text);
    throw new InvalidArgumentError(`Give a port from ${lowest} to 65535.`);
  };
}

function days(text: string): number {
  if (/^\d{1,5}(\.\d+)?$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a number of days, such as 30.");
}
