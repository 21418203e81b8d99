import { oneLine, shorten } from "../../bundle/text.ts";
import { type Entry, readCatalogue, searchCatalogue } from "../../packages/index/catalogue.ts";
import { EXIT } from "../exit-codes.ts";
import { plain, printJson, tell } from "../terminal.ts";

const MAX_ITEMS = 8;

export async function search(words: string[], options: { index: string; json?: boolean }): Promise<number> {
  const entries = searchCatalogue(await readCatalogue(options.index), words.join(" "));
  if (options.json) printJson(entries);
  else if (entries.length === 0) tell("Nothing in the catalogue matches. Try fewer words.");
  else console.log(entries.map(entryText).join("\n\n"));
  return entries.length > 0 ? EXIT.done : EXIT.failed;
}

function entryText({
  name,
  kind,
  description = "",
  license,
  source,
  versions,
  pin,
  asks,
  requires,
  dependents,
}: Entry): string {
  const asked = Object.entries(asks).flatMap(([what, names]) =>
    names.length > 0 ? `${what} ${names.join(", ")}` : [],
  );
  const facts = {
    source,
    versions: brief(versions) || `none; at ${pin}`,
    licence: license ?? "not stated",
    "asks for": asked.join("; ") || "nothing",
    requires: requires.join(", "),
    "used by": brief(dependents),
  };
  // A line break in a description must not pass for one of the facts.
  const clean = (text: string): string => oneLine(plain(text));
  return [
    clean(`${name} (${kind})${description && `: ${shorten(description, 200)}`}`),
    ...Object.entries(facts).flatMap(([label, text]) => (text ? `  ${label.padEnd(9)} ${clean(text)}` : [])),
  ].join("\n");
}

function brief(items: string[]): string {
  const rest = items.length > MAX_ITEMS ? ` and ${items.length - MAX_ITEMS} more` : "";
  return items.slice(0, MAX_ITEMS).join(", ") + rest;
}
