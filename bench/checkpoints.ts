import { execFileSync } from "node:child_process";
import { appendFileSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { open } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { scriptedModel } from "../src/models/scripted.ts";
import { Recorder } from "../src/runtime/checkpoints/recorder.ts";
import { type Figure, ratio, summary, timeEach } from "./measure.ts";
import { requireCompleted, type Server } from "./runs.ts";

const SIZES = [100, 10_000, 100_000];
const ROUNDS = 21;
const MODEL_MS = 300;
const CHANGED = "src/0/7.txt";

/** Makes folders of 100 files of about 1 kB each, all different. */
const fill = (folder: string, files: number): string => `import os
for n in range(${files}):
  os.makedirs(f"${folder}/src/{n // 100}", exist_ok=True)
  open(f"${folder}/src/{n // 100}/{n}.txt", "w").write(f"line of file {n}\\n" * 60)`;

export async function checkpointFigures(server: Server): Promise<Figure[]> {
  const figures: Figure[] = [];
  for (const files of SIZES) {
    const git = await timeGit(files);
    server.use();
    const made = await server.run(
      `! code_execution ${JSON.stringify({ language: "python", code: fill("/workspace", files) })}`,
    );
    requireCompleted(made);
    const environment = made.environment_id;
    const [unrecorded, recorded] = [
      await timeRun(server, environment, false),
      await timeRun(server, environment, true),
    ];
    const undos = await timeUndos(server, recorded.id, environment);
    const of = `${files.toLocaleString("en")} files`;
    figures.push(
      { measure: `Checkpoint, ${of}`, result: summary(recorded.checkpoints) },
      {
        measure: "  git add -A && git commit",
        result: `${summary(git.commits)}; ${ratio(recorded.checkpoints, git.commits)}`,
        aim: "at most half",
      },
      { measure: `Step behind a ${MODEL_MS} ms model`, result: summary(recorded.steps) },
      {
        measure: "  with no checkpoints",
        result: `${summary(unrecorded.steps)}; ${ratio(recorded.steps, unrecorded.steps)}`,
        aim: "no slower",
      },
      { measure: "Undo of one step", result: summary(undos) },
      {
        measure: "  git reset --hard",
        result: `${summary(git.resets)}; ${ratio(undos, git.resets)}`,
        aim: "at most half",
      },
    );
    await server.call(`/environments/${environment}`, { method: "DELETE" });
  }
  return [...figures, { measure: "A request and one flush, with no work", result: summary(await timeFloor(server)) }];
}

/** No undo that has been acknowledged over HTTP, and would survive a power cut, can be quicker than this. */
async function timeFloor(server: Server): Promise<number[]> {
  const file = await open(join(server.dataDir, "floor"), "w");
  const write = (): Promise<void> => file.write("x").then(() => file.datasync());
  return timeEach(ROUNDS * 5, () => server.call("/berth/v1/interactions/none:undo", { body: {} }).then(write)).finally(
    () => file.close(),
  );
}

/** A shadow repository keeps its history beside the tree. Git runs with its defaults, and with no shell around it. */
async function timeGit(files: number): Promise<{ commits: number[]; resets: number[] }> {
  const folder = mkdtempSync(join(tmpdir(), "berth-bench-"));
  const tree = join(folder, "tree");
  const env = { PATH: process.env.PATH, HOME: folder, GIT_DIR: join(folder, "shadow"), GIT_WORK_TREE: tree };
  const settings = ["-c", "user.name=bench", "-c", "user.email=bench@localhost", "-c", "gc.auto=0"];
  const git = (...args: string[]): unknown =>
    execFileSync("git", [...settings, ...args], { env, cwd: tree, stdio: "ignore" });
  const commit = (): unknown => [git("add", "-A"), git("commit", "-qm", "step")];
  mkdirSync(tree);
  execFileSync("python3", ["-c", fill(tree, files)]);
  git("init", "-q");
  // Git reads a file again for as long as it is no older than the index.
  await sleep(1100);
  commit();
  execFileSync("sync");
  const commits: number[] = [];
  while (commits.length < ROUNDS) {
    appendFileSync(join(tree, CHANGED), "more\n");
    commits.push(...(await timeEach(1, commit)));
  }
  const resets = await timeEach(ROUNDS - 1, () => git("reset", "-q", "--hard", "HEAD~"));
  rmSync(folder, { recursive: true });
  return { commits, resets };
}

/**
 * Each step changes one file. A step is the time from the model's reply until it is asked again. A checkpoint is the
 * time from the step's end until its snapshot and its row are stored.
 */
async function timeRun(
  server: Server,
  environment: string,
  takesCheckpoints: boolean,
): Promise<{ id: string; steps: number[]; checkpoints: number[] }> {
  const [steps, checkpoints]: number[][] = [[], []];
  const { afterStep } = Recorder.prototype;
  Recorder.prototype.afterStep = function (): void {
    if (!takesCheckpoints) return;
    const startedAt = performance.now();
    afterStep.call(this);
    void this.beforeStep().then(() => checkpoints.push(performance.now() - startedAt));
  };
  let repliedAt = 0;
  server.use(
    scriptedModel(async (_, turn) => {
      if (turn > 1) steps.push(performance.now() - repliedAt);
      await sleep(MODEL_MS);
      repliedAt = performance.now();
      const code = `echo ${turn} >>/workspace/${CHANGED}`;
      return turn <= ROUNDS ? { calls: [{ name: "code_execution", arguments: { code } }] } : "done";
    }),
  );
  const run = await server.run("go", { environment }).finally(() => Object.assign(Recorder.prototype, { afterStep }));
  requireCompleted(run);
  return { id: run.id, steps, checkpoints };
}

/** From the request until the answer, by when the file is back in the live sandbox and the undo would survive a power cut. */
async function timeUndos(server: Server, id: string, environment: string): Promise<number[]> {
  const times: number[] = [];
  for (let step = ROUNDS; step > 1; step--) {
    times.push(...(await timeEach(1, () => server.call(`/berth/v1/interactions/${id}:undo`, { body: { step } }))));
    const content = await (
      await server.send(`/environments/${environment}/files/workspace/${CHANGED}?alt=media`)
    ).text();
    if (!content.endsWith(`\n${step - 1}\n`)) throw new Error(`The undo to step ${step} did not bring its file back.`);
  }
  return times;
}
