import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmod, mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { beforeAll, expect, onTestFinished, test } from "vitest";

const BERTH = fileURLToPath(new URL("../../bin/berth.js", import.meta.url));
/** Bounds what a model that goes in circles can spend. */
const BUDGET = process.env.BERTH_MAX_TOTAL_TOKENS ?? "30000";

beforeAll(() => {
  if (!process.env.BERTH_MODEL)
    throw new Error("These tests call a real model. Name it in BERTH_MODEL: see docs/models.md.");
});

/** Runs a task with `berth run`, showing its steps, and returns a reader of the files that it made in /workspace. */
async function run(task, files, signal) {
  const root = await mkdtemp(join(tmpdir(), "berth-live-"));
  onTestFinished(() => rm(root, { recursive: true, force: true }));
  // Under root, the sandbox's own user must be able to reach the data folder.
  await chmod(root, 0o755);
  for (const [path, content] of Object.entries({ "AGENTS.md": "You do small jobs with files.\n", ...files })) {
    await mkdir(dirname(join(root, "agent", path)), { recursive: true });
    await writeFile(join(root, "agent", path), content);
  }
  const env = {
    ...process.env,
    BERTH_REPLAY: undefined,
    BERTH_DATA_DIR: join(root, "data"),
    BERTH_MAX_TOTAL_TOKENS: BUDGET,
  };
  const args = [BERTH, "run", join(root, "agent"), task, "--out", join(root, "out"), "--json"];
  const child = spawn(process.execPath, args, { env, signal, stdio: ["ignore", "pipe", "inherit"] });
  const [output, [exitCode]] = await Promise.all([text(child.stdout), once(child, "close")]);
  expect(exitCode, output).toBe(0);
  const { status, output_text } = JSON.parse(output);
  console.log(`The model answered ${JSON.stringify(output_text)}`);
  expect(status).toBe("completed");
  return async (name) => (await readFile(join(root, "out/workspace", name), "utf8")).trim();
}

test("writes a file", async ({ signal }) => {
  const made = await run("Write the word harbour to /workspace/word.txt.", {}, signal);
  expect(await made("word.txt")).toBe("harbour");
});

test("runs code for an answer that it cannot guess", async ({ signal }) => {
  const made = await run(
    "Run Python code that writes the value of 48271 * 69621 to /workspace/product.txt.",
    {},
    signal,
  );
  expect(await made("product.txt")).toBe(String(48271 * 69621));
});

test("edits a file and leaves the rest of it alone", async ({ signal }) => {
  const files = { "workspace/app.ini": "name = ledger\nport = 8080\nworkers = 3\n" };
  const made = await run("In /workspace/app.ini, change 8080 to 9090.", files, signal);
  expect(await made("app.ini")).toBe("name = ledger\nport = 9090\nworkers = 3");
});

test("loads a skill and follows it", async ({ signal }) => {
  const skill =
    "---\nname: stamp\ndescription: Stamps a release.\n---\nWrite the text QX-417 to /workspace/stamp.txt.\n";
  const made = await run("Stamp the release.", { "skills/stamp/SKILL.md": skill }, signal);
  expect(await made("stamp.txt")).toBe("QX-417");
});
