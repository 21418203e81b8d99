import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { modelVariables, spawnBerth } from "../test/support/cli.ts";
import { mockCompatibleServer } from "../test/support/mock-provider.ts";
import { obeyChat } from "../test/support/obedient-model.ts";
import { COMMIT, sh } from "../test/support/repository.ts";
import { type Figure, ratio, summary, timeEach } from "./measure.ts";
import type { Server } from "./runs.ts";

const SIZES = [500, 50_000];
const ROUNDS = 5;
const EDIT = "$ for n in 1 2 3; do echo more >>src/0/$n.txt; done";

/** Each file has 20 kB of hexadecimal text, which git packs to about half. */
const fill = (files: number): string => `import os
for n in range(${files}):
  os.makedirs(f"src/{n // 100}", exist_ok=True)
  open(f"src/{n // 100}/{n}.txt", "w").write(os.urandom(9_850).hex("\\n", 32))`;

export async function repositoryFigures(server: Server): Promise<Figure[]> {
  const figures: Figure[] = [];
  for (const files of SIZES) {
    const home = mkdtempSync(join(tmpdir(), "berth-bench-"));
    try {
      figures.push(...(await figuresOf(server, home, files)));
    } finally {
      rmSync(home, { recursive: true });
    }
  }
  return figures;
}

async function figuresOf(server: Server, home: string, files: number): Promise<Figure[]> {
  const root = join(home, "app");
  sh(home, "git init -q app; cd app; python3 -", fill(files));
  // With this threshold, git writes a pack at once.
  sh(
    root,
    `sleep 1; git -c core.bigFileThreshold=1 -c core.compression=1 add -A; ${COMMIT.replace("git", "git -c gc.auto=0")} -m first; sync`,
  );
  const git = (...words: string[]) => execFileSync("git", words, { cwd: root, stdio: "ignore" });
  const clones = await timeEach(1, () => git("clone", ".", "../clone"));
  sh(home, "rm -r clone; sync");

  // This builds the base image, which a machine does only once.
  await server.run("$ true");
  const first = await timeRun(server, root);
  const later: Awaited<ReturnType<typeof timeRun>>[] = [];
  while (later.length < ROUNDS) later.push(await timeRun(server, root));
  const patches = await timeEach(ROUNDS * 4, async () => {
    const patch = await (await server.send(`/berth/v1/environments/${first.environment}/patch`)).text();
    if (patch.match(/^\+.*more$/gm)?.length !== 3) throw new Error(`The patch is wrong: ${patch}`);
  });
  sh(root, EDIT.slice(2));
  const statuses = await timeEach(ROUNDS * 4, () => git("status"));

  const again = later.map(({ ms }) => ms);
  return [
    { measure: `git clone, ${files.toLocaleString("en")} files of 20 kB`, result: summary(clones) },
    {
      measure: "  --repo, to the first command",
      result: `${summary([first.ms])}; ${ratio([first.ms], clones)}; peak ${first.peakMb} MB`,
      aim: "no slower",
    },
    {
      measure: "  the second time",
      result: `${summary(again)}; ${ratio(again, clones)}; peak ${later[0].peakMb} MB`,
      aim: "a fifth",
    },
    { measure: "git status", result: summary(statuses) },
    {
      measure: "  the patch of three files",
      result: `${summary(patches)}; ${ratio(patches, statuses)}`,
      aim: "under twice",
    },
  ];
}

/** From the start of `berth run` until the model has its first command's output. */
async function timeRun(
  { dataDir }: Server,
  root: string,
): Promise<{ ms: number; peakMb: number; environment: string }> {
  let [ms, peakMb] = [0, 0];
  const model = await mockCompatibleServer((request) => {
    ms = performance.now() - startedAt;
    peakMb = Math.round(Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, "utf8"))?.[1]) / 1024);
    return obeyChat(request);
  });
  const startedAt = performance.now();
  const env = { BERTH_DATA_DIR: dataDir, ...modelVariables(model) };
  const { child, ended } = spawnBerth(["run", EDIT, "--repo", root, "--json"], { env });
  const { code, stdout, stderr } = await ended;
  await model.close();
  if (code !== 0) throw new Error(stderr);
  return { ms, peakMb, environment: JSON.parse(stdout).environment_id };
}
