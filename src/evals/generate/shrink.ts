import type { Scenario } from "../format/case.ts";

type Fails<Value> = (candidate: Value) => Promise<boolean>;

/** Finds a smaller scenario that still fails, in at most `limit` runs. None is run twice. */
export async function shrink(start: Scenario, fails: Fails<Scenario>, limit: number): Promise<Scenario> {
  let best = start;
  const known = new Map<string, boolean>();
  const attempt: Fails<Scenario> = async (candidate) => {
    const key = JSON.stringify(candidate);
    if (!known.has(key) && known.size < limit) known.set(key, await fails(candidate));
    if (known.get(key)) best = candidate;
    return known.get(key) ?? false;
  };

  for (const kind of ["files", "web"] as const) {
    for (const name of Object.keys(best[kind] ?? {})) {
      const { [name]: _, ...rest } = best[kind] ?? {};
      await attempt({ ...best, [kind]: rest });
    }
  }
  for (const [index, turn] of best.turns.entries()) {
    await shrinkText(turn, (text) => attempt({ ...best, turns: best.turns.with(index, text) }));
  }
  for (const [path, content] of Object.entries(best.files ?? {})) {
    if (typeof content !== "string") continue;
    await shrinkText(content, (text) => attempt({ ...best, files: { ...best.files, [path]: text } }));
  }
  for (const [url, page] of Object.entries(best.web ?? {})) {
    await shrinkText(page.body ?? "", (body) => attempt({ ...best, web: { ...best.web, [url]: { ...page, body } } }));
  }
  return best;
}

/** Drops ever smaller runs of words, then lowers each number as far as it still fails. */
async function shrinkText(text: string, fails: Fails<string>): Promise<void> {
  let words = text.split(/\s+/).filter(Boolean);
  const take = async (candidate: string[]): Promise<boolean> => {
    const isBetter = candidate.length > 0 && (await fails(candidate.join(" ")));
    if (isBetter) words = candidate;
    return isBetter;
  };
  for (let size = words.length; size > 1; ) {
    size = Math.ceil(Math.min(size, words.length) / 2);
    for (let at = 0; at < words.length; ) if (!(await take(words.toSpliced(at, size)))) at += size;
  }
  for (const [index, word] of words.entries()) {
    const [, before, digits, after] = /^(\W*)(\d{1,15})(\W*)$/.exec(word) ?? [];
    for (let [low, high] = [0, Number(digits ?? 0)]; low < high; ) {
      const middle = Math.floor((low + high) / 2);
      if (await take(words.with(index, `${before}${middle}${after}`))) high = middle;
      else low = middle + 1;
    }
  }
}
