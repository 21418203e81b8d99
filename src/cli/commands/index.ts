import { statSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { decodeText, NOT_UTF8 } from "../../bundle/text.ts";
import { buildCatalogue } from "../../packages/index/build-catalogue.ts";
import { transact } from "../../packages/transaction.ts";
import { BerthError, messageOf } from "../../protocol/errors.ts";
import { warn } from "../progress.ts";
import { plain, printJson, tell } from "../terminal.ts";

export async function index(list: string, { out }: { out?: string }): Promise<void> {
  if (out && statSync(out, { throwIfNoEntry: false })?.isFile() === false) {
    throw new BerthError("invalid_request", `${out} is not a file. Give --out a name such as index.json.`);
  }
  const bytes = await readFile(list).catch((cause: unknown) => {
    throw new BerthError("not_found", `Cannot read the list ${list} (${messageOf(cause)}). Check the path.`, { cause });
  });
  const text = decodeText(bytes);
  if (text === undefined) throw new BerthError("invalid_request", `${list}: ${NOT_UTF8}`);
  const catalogue = await buildCatalogue(list, text, warn);
  if (!out) return printJson(catalogue);
  const path = resolve(out);
  const json = `${JSON.stringify(catalogue, null, 2)}\n`;
  transact(dirname(path), [{ path, make: (staged) => writeFileSync(staged, json) }]);
  tell(plain(`Wrote ${out}. Entries: ${catalogue.entries.length}.`));
}
