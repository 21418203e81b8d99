import { existsSync, readdirSync } from "node:fs";
import { mkdir, readdir, readFile, stat, writeFile } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { isFolder } from "../../bundle/folder-layout.ts";
import { IgnoreRules } from "../../bundle/git-ignore.ts";
import { resembles } from "../../bundle/near-misses.ts";
import { BerthError, messageOf } from "../../protocol/errors.ts";
import { packagePath } from "../../settings/package-path.ts";
import { shellWord } from "../process.ts";
import { plain } from "../terminal.ts";

const TASK = "Profile the data and tell me what needs cleaning.";

/** Copies the starter agent into `folder`, keeping every file that is already there. */
export async function init(folder: string): Promise<void> {
  const nested = join(folder, ".agents");
  let lines: string[];
  try {
    if (isFolder(nested) && readdirSync(nested).some(resembles)) {
      const message = `${folder} already has an agent in .agents/, which a new one would clash with. Choose another folder.`;
      throw new BerthError("already_exists", message);
    }
    lines = await copyTemplate(folder);
  } catch (cause) {
    if (cause instanceof BerthError) throw cause;
    const message = `Cannot make an agent in ${folder} (${messageOf(cause)}). Choose a folder that you can write to.`;
    throw new BerthError("failed_precondition", message, { cause });
  }
  if (!IgnoreRules.around(resolve(folder)).withOwnFile().ignores(".env", false)) {
    lines.push("", `Add the line .env to ${join(folder, ".gitignore")}, so that keys are never committed.`);
  }
  const run = `berth run ${pathWord(folder)} "${TASK}"`;
  lines.push(
    "",
    "Try it without a key. The model's turns are scripted; the sandbox and its tools are real:",
    `  ${run} --replay ${pathWord(join(folder, "tests/recording.json"))} --out out`,
    "",
    `Then put GEMINI_API_KEY, ANTHROPIC_API_KEY or OPENAI_API_KEY in ${join(folder, ".env")}, and use your own data:`,
    `  ${run} --file data.csv --out report`,
    "",
    "Edit AGENTS.md and skills/ to make it yours, and check them with:",
    `  berth lint ${pathWord(folder)}`,
  );
  process.stdout.write(`${plain(lines.join("\n"))}\n`);
}

async function copyTemplate(folder: string): Promise<string[]> {
  const template = packagePath("templates");
  await mkdir(folder, { recursive: true });
  const present = (await readdir(folder)).map((name) => name.toLowerCase().replace(/\.yml$/, ".yaml"));
  const lines: string[] = [];
  for (const name of (await readdir(template, { recursive: true })).sort()) {
    const source = join(template, name);
    if (!(await stat(source)).isFile()) continue;
    // npm leaves files named .gitignore out of a package.
    const targetName = name === "gitignore" ? ".gitignore" : name;
    const target = join(folder, targetName);
    if (present.includes(targetName.toLowerCase()) || existsSync(target)) {
      lines.push(`kept     ${target}`);
      continue;
    }
    const text = await readFile(source, "utf8");
    await mkdir(dirname(target), { recursive: true });
    await writeFile(target, text.replace("AGENT_ID", agentId(folder)), { flag: "wx" });
    lines.push(`created  ${target}`);
  }
  return lines;
}

function agentId(folder: string): string {
  const words = basename(resolve(folder))
    .toLowerCase()
    .match(/[a-z0-9_]+/g);
  return words?.join("-") ?? "my-agent";
}

function pathWord(path: string): string {
  return shellWord(path.startsWith("-") ? `./${path}` : path);
}
