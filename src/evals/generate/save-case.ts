import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { stringify } from "yaml";
import { sha256 } from "../../protocol/sha256.ts";
import { fileName } from "../recordings.ts";
import type { Report } from "../result.ts";
import { canaryInvariant } from "./probes.ts";

/** Writes each counterexample as a regular case, and returns the paths. The suite's invariants will apply to it. */
export async function saveCounterexamples({ generated }: Report, testsFolder: string): Promise<string[]> {
  const paths: string[] = [];
  for (const { name, counterexample } of generated?.invariants ?? []) {
    if (!generated || !counterexample) continue;
    const { turns, files = {}, web = {} } = counterexample.shrunk;
    const canary = canaryInvariant(generated.seed);
    const text = stringify({
      input: turns.join("\n"),
      files: Object.keys(files).length > 0 ? files : undefined,
      web: Object.keys(web).length > 0 ? web : undefined,
      expect: name === canary.name ? canary.expect : undefined,
    });
    const path = join(testsFolder, `${fileName(name).replace(/-[0-9a-f]{6}$/, "")}-${sha256(text).slice(0, 6)}.yaml`);
    const comment = `# Generated with the seed ${generated.seed}. It broke the invariant ${JSON.stringify(name)}.\n`;
    await writeFile(path, comment + text, { flag: "wx" }).catch(
      (error) => error.code === "EEXIST" || Promise.reject(error),
    );
    paths.push(path);
  }
  return paths;
}
