import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { loadAgentFolder } from "../src/bundle/agent-folder.ts";
import { planSkills } from "../src/packages/plan.ts";
import { Project } from "../src/packages/project.ts";
import { Sources } from "../src/packages/sources.ts";
import { type Figure, summary } from "./measure.ts";

const SKILLS = 500;
const VERSIONS = ["1.0.0", "1.1.0", "2.0.0"];

/** With no lock: each sample lists the repository's tags, then reads, hashes and parses every skill from the cache. */
export async function resolverFigures(): Promise<Figure[]> {
  const root = mkdtempSync(join(tmpdir(), "berth-bench-"));
  try {
    const url = repository(join(root, "skills.git"));
    const agent = join(root, "agent");
    mkdirSync(agent);
    writeFileSync(join(agent, "AGENTS.md"), `---\nrequires:\n  skills:\n    s0: ${url}//s0#^1\n---\n`);
    const times: number[] = [];
    for (let round = 0; round < 6; round++) {
      const start = performance.now();
      const project = new Project(await loadAgentFolder(agent, {}));
      const sources = new Sources(project, { cacheDir: join(root, "cache") });
      const plan = await planSkills(project, sources).finally(() => sources.close());
      if (plan.length !== SKILLS) throw new Error(`${plan.length} skills were resolved, not ${SKILLS}.`);
      times.push(performance.now() - start);
    }
    const [cold = 0, ...warm] = times;
    return [
      { measure: `Resolve ${SKILLS} skills, warm cache`, result: summary(warm), aim: "1 s" },
      { measure: `Resolve ${SKILLS} skills, empty cache`, result: `${cold.toFixed(0)} ms (n=1)`, aim: "none" },
    ];
  } finally {
    rmSync(root, { recursive: true });
  }
}

/** A tag for each skill and version. Each skill requires up to three more, and every tenth holds one of them back. */
function repository(folder: string): string {
  const url = `file://${folder}`;
  const commands = VERSIONS.flatMap((version, index) => {
    const files = Array.from({ length: SKILLS }, (_, n) => {
      const wants = [...new Set([2 * n + 1, 2 * n + 2, n + 7])]
        .filter((other) => other < SKILLS)
        .map((other) => `    s${other}: ${url}//s${other}#${n % 10 === 0 && other === n + 7 ? "~1.0" : "^1"}\n`);
      const head = `name: s${n}\ndescription: Skill ${n}.\nversion: ${version}\nrequires:\n  skills:\n${wants.join("")}`;
      const text = `---\n${head}---\n${"Do the next step.\n".repeat(400)}`;
      return `M 644 inline s${n}/SKILL.md\ndata ${text.length}\n${text}\n`;
    });
    const tags = files.map((_, n) => `reset refs/tags/s${n}-v${version}\nfrom :${index + 1}\n`);
    return [
      `commit refs/heads/main\nmark :${index + 1}\ncommitter B <b@example.test> 0 +0000\ndata 0\n`,
      ...files,
      ...tags,
    ];
  });
  execFileSync("git", ["init", "--quiet", "--bare", "--initial-branch=main", folder]);
  execFileSync("git", ["fast-import", "--quiet"], { cwd: folder, input: commands.join("") });
  execFileSync("git", ["pack-refs", "--all"], { cwd: folder });
  return url;
}
