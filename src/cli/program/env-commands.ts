import { type Command, InvalidArgumentError } from "commander";
import { collect, settingsFrom } from "./declare.ts";
import { managing } from "./managing.ts";

export function declareEnvCommands(program: Command): void {
  const envs = program.command("envs").description("manage environments and their files");
  const load = (): Promise<typeof import("../commands/envs.ts")> => import("../commands/envs.ts");
  const loadFiles = (): Promise<typeof import("../commands/envs-files.ts")> => import("../commands/envs-files.ts");
  const withNetwork = (command: Command): Command =>
    command
      .option("--allow <host>", "allow only these hosts; may be repeated", collect)
      .option("--offline", "allow no network");

  managing(envs.command("list").description("list environments").option("--json", "print JSON"), async (api, options) =>
    (await load()).listEnvironments(api, options),
  );
  managing(envs.command("get <id>").description("print an environment as JSON"), async (api, id) =>
    (await load()).showEnvironment(api, id),
  );
  managing(withNetwork(envs.command("create").description("create one, and print its id")), async (api, options) =>
    (await load()).createEnvironment(api, options),
  );
  managing(
    withNetwork(envs.command("fork <id>").description("copy one, and print the copy's id")),
    async (api, id, options) => (await load()).createEnvironment(api, options, id),
  );
  managing(envs.command("rm <id...>").description("delete environments and their files"), async (api, ids, options) =>
    (await load()).removeEnvironments(api, ids, withDataDir(options).dataDir),
  );
  managing(
    envs
      .command("prune")
      .description("show the environments that have not been used for a while, with their sizes, and delete them")
      .option("--days <number>", "idle for at least this many days", days, 7)
      .option("-y, --yes", "delete them without asking"),
    async (api, options) => (await import("../commands/envs-prune.ts")).prune(api, withDataDir(options)),
  );
  managing(
    envs
      .command("ls <id> [path]")
      .description("list a folder")
      .option("-r, --recursive", "list its subfolders too")
      .option("--json", "print JSON"),
    async (api, id, path, options) => (await loadFiles()).listFiles(api, id, path ?? "/", options),
  );
  managing(
    envs
      .command("pull <id> [path]")
      .description("copy a file, a folder's content, or else all of the agent's work, to this machine")
      .requiredOption("--out <folder>", "where the files go")
      .option("--overwrite", "also replace files that you edited, or that did not come from this environment")
      .option("--json", "print what was saved and left out as JSON"),
    async (api, id, path, options) => (await loadFiles()).pull(api, id, path, withDataDir(options)),
  );
  managing(
    envs
      .command("push <id> <source> [path]")
      .description("copy a file or a folder's content to a path (default: its name under /workspace)")
      .option("--overwrite", "replace files that exist")
      .option("--json", "print what was sent and left out as JSON"),
    async (api, id, source, path, options) => (await loadFiles()).push(api, id, source, path, withDataDir(options)),
  );
  managing(
    envs
      .command("shell <id> [command...]")
      .description("open a shell, or run the command after -- and exit with its code")
      .option("-t, --tty", "give the command a terminal"),
    async (api, id, command, options) => (await import("../commands/envs-shell.ts")).shell(api, id, command, options),
  );
}

function withDataDir<Options extends { dataDir?: string }>(options: Options): Options & { dataDir: string } {
  return { ...options, dataDir: settingsFrom({ dataDir: options.dataDir }).dataDir };
}

function days(text: string): number {
  if (/^\d{1,5}(\.\d+)?$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a number of days, such as 30.");
}
