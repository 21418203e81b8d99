import type { Setup } from "./bundle.ts";
import type { Frontmatter } from "./frontmatter.ts";
import type { Problem } from "./loose-yaml.ts";

export const SETUP_KEYS = ["setup", "setup_inputs"];
export const MAX_SETUP_INPUTS = 100;

/** Reads `setup:` and `setup_inputs:`. Each is text, or a list with one line in each item. */
export function readSetup({ fields }: Pick<Frontmatter, "fields">): { setup?: Setup; problems: Problem[] } {
  const problems: Problem[] = [];
  const problem = (key: string, message: string): void =>
    void problems.push({ line: fields.get(key)?.line ?? 1, message });
  const read = (key: string, fix: string): string => {
    const items = [fields.get(key)?.value ?? []].flat();
    if (items.some((item) => typeof item !== "string" || item.includes("\0"))) problem(key, fix);
    return items.join("\n").trim();
  };
  const script = read("setup", "setup must be a shell script. Write `setup: |`, and indent the script below it.");
  const lines = read("setup_inputs", "setup_inputs must be a list of paths, such as [requirements.txt, scripts/].");
  const inputs = lines.split("\n").flatMap((line) => line.trim() || []);
  if (inputs.length > MAX_SETUP_INPUTS) {
    problem("setup_inputs", `setup_inputs has over ${MAX_SETUP_INPUTS} paths. Use a folder, or a pattern with *.`);
  }
  if (inputs.length > 0 && !script) problem("setup_inputs", "setup_inputs needs a script. Add `setup:`, or remove it.");
  const misspelt = [...fields.keys()].find((key) => /^setup[- ]?inputs?$|^setup_input$/.test(key));
  if (misspelt) problem(misspelt, `Rename ${misspelt} to setup_inputs.`);
  if (!script || problems.length > 0) return { problems };
  return { setup: { script, ...(fields.has("setup_inputs") && { inputs }) }, problems };
}

/** A script from the command line takes the place of the agent's, and of its inputs. An empty one means none. */
export function withSetup<T extends { setup?: Setup }>(bundle: T, script: string | undefined): T {
  return script === undefined ? bundle : { ...bundle, setup: script.trim() ? { script: script.trim() } : undefined };
}
