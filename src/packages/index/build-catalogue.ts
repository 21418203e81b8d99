import { compareText, sorted } from "../../bundle/text.ts";
import { BerthError } from "../../protocol/errors.ts";
import { isReference } from "../oci/reference.ts";
import type { Catalogue } from "./catalogue.ts";
import type { Draft } from "./entry.ts";
import { fromGit } from "./from-git.ts";
import { fromRegistry } from "./from-registry.ts";

/** The same sources give the same catalogue, in whatever order `list` has them. `file` is the list's name. */
export async function buildCatalogue(file: string, list: string, warn: (message: string) => void): Promise<Catalogue> {
  const lines = list
    .split("\n")
    .map((text, index) => ({ text: text.replace(/(^|\s)#.*/, "").trim(), number: index + 1 }))
    .filter(({ text }) => text)
    .sort((a, b) => compareText(a.text, b.text));
  if (lines.length === 0) {
    throw new BerthError("invalid_request", `${file} is empty. Put an oci:// reference or a git URL on each line.`);
  }

  const drafts = new Map<string, Draft>();
  for (const { text, number } of lines) {
    const found = await (isReference(text) ? fromRegistry : fromGit)(text, warn).catch((cause: unknown) => {
      throw cause instanceof BerthError
        ? new BerthError(cause.code, `${file}:${number}: ${cause.message}`, { cause })
        : cause;
    });
    for (const draft of found) drafts.set(draft.id, draft);
  }

  const dependents = new Map([...drafts.keys()].map((id): [string, string[]] => [id, []]));
  for (const { source, requires } of drafts.values()) for (const id of requires) dependents.get(id)?.push(source);
  const entries = [...drafts.values()].map(({ id, ...draft }) => ({
    ...draft,
    requires: sorted(draft.requires.map((each) => drafts.get(each)?.source ?? each)),
    dependents: sorted(dependents.get(id) ?? []),
  }));
  return { format: 1, entries: entries.sort((a, b) => compareText(a.name, b.name) || compareText(a.source, b.source)) };
}
