import { spawnSync } from "node:child_process";
import { readFile } from "node:fs/promises";
import { loadAgentFolder } from "../src/bundle/agent-folder.ts";
import { providerVariables } from "../src/cli/provider-variables.ts";
import { configuredModels } from "../src/runtime/wiring/models.ts";
import { readSettings } from "../src/settings/settings.ts";

const AGENT = "examples/weekly-digest";
const OUT = "berth-out";

async function hasModel(): Promise<boolean> {
  const settings = readSettings({}, process.env);
  const { dotenv } = await loadAgentFolder(AGENT, process.env);
  try {
    (await configuredModels(settings, await providerVariables(dotenv))).resolve();
    return true;
  } catch {
    // A model that is named but cannot be used should show its error, not a replay.
    return Boolean(settings.model);
  }
}

const replay = (await hasModel()) ? [] : ["--replay", `${AGENT}/tests/recording.json`];
const args = ["run", AGENT, "Write this week's digest.", "--out", OUT, "--overwrite", ...replay];
const { status } = spawnSync(process.execPath, ["bin/berth.js", ...args], { stdio: "inherit" });
if (status !== 0) process.exit(status ?? 1);

const digest = `${OUT}/workspace/digest.md`;
console.log(`\n${await readFile(digest, "utf8")}\nThe digest is in ${digest}.`);
if (replay.length > 0) {
  console.log(`
No model is configured, so the model's turns were replayed from a scripted recording. The sandbox and the file are real.
To use a model, set GEMINI_API_KEY, ANTHROPIC_API_KEY or OPENAI_API_KEY, or BERTH_MODEL=ollama/qwen3, and run this again.`);
}
