import { existsSync, realpathSync } from "node:fs";
import { resolve } from "node:path";
import { compareText } from "../../bundle/text.ts";
import { isReference } from "../../packages/oci/reference.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { Settings } from "../../settings/settings.ts";
import { GrantStore } from "../grant-store.ts";
import { type ListOptions, printList } from "../table.ts";
import { plain, tell } from "../terminal.ts";

export function listGrants(options: ListOptions, { dataDir }: Settings): void {
  printList(
    new GrantStore(dataDir).list().sort((a, b) => compareText(a.folder, b.folder) || compareText(a.name, b.name)),
    { FOLDER: ({ folder }) => folder, KIND: ({ kind }) => kind, NAME: ({ name }) => name, USE: ({ use }) => use },
    options,
    "Nothing is granted. Berth asks when an agent first needs something of yours.",
  );
}

/** With no names, withdraws all of the folder's. The folder need not exist any more. */
export function removeGrants(place: string, names: string[], _: object, { dataDir }: Settings): void {
  const store = new GrantStore(dataDir);
  const folder = isReference(place) ? place : existsSync(place) ? realpathSync(place) : resolve(place);
  const all = store.list().filter((grant) => grant.folder === folder);
  const unknown = names.find((name) => !all.some((grant) => grant.name === name));
  if (unknown !== undefined || all.length === 0) {
    throw new BerthError(
      "not_found",
      `${folder} has no grant${unknown ? ` of ${unknown}` : "s"}. See: berth grants list`,
    );
  }
  for (const grant of all.filter(({ name }) => names.length === 0 || names.includes(name))) {
    store.remove(grant);
    tell(plain(`Withdrew the ${grant.kind} ${grant.name}.`));
  }
}
