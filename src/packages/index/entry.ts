import { posix } from "node:path";
import { parseLock } from "../../bundle/lockfile.ts";
import { oneLine, sorted } from "../../bundle/text.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { Kind } from "../oci/artifact.ts";
import { asksOf } from "../oci/asks.ts";
import { describe, textAt } from "../oci/describe.ts";
import { isPath, type Location } from "../requirement.ts";
import { SkillFiles } from "../skill-files.ts";
import type { PackageFile } from "../source.ts";
import type { Entry } from "./catalogue.ts";

/** The release that a package's entry describes. */
export interface Found extends Pick<Entry, "source" | "versions" | "pin"> {
  kind: Kind;
  location: Location;
  files: PackageFile[];
}

/** Until all are known, `requires` holds the ids of locations. */
export type Draft = Omit<Entry, "dependents"> & { id: string };

/** Made from the verified files, and not from what a manifest says about them. */
export async function draftOf({ kind, location, files, source, versions, pin }: Found): Promise<Draft> {
  const { id } = location;
  const { name, description, license, bundle, manifest, variables, summary } = await describe(
    kind,
    files,
    posix.basename(id),
  );
  const requires =
    kind === "skill"
      ? new SkillFiles(id, files).requirements({ label: id, location, pin }).map((each) => each.location.id)
      : parseLock(textAt(files, /^agents\.lock$/) || undefined).map((each) => each.source);
  const needed = (wanted: string): string[] =>
    [...(bundle.needs ?? []), ...asksOf(manifest, variables)].flatMap((each) =>
      each.kind === wanted ? each.name : [],
    );
  const servers = (manifest.tools ?? []).flatMap((tool) => (tool.type === "mcp_server" ? new URL(tool.url).host : []));
  return {
    id,
    name,
    kind,
    source,
    versions,
    pin,
    description: description && oneLine(description),
    license,
    asks: {
      hosts: sorted([...needed("host"), ...(kind === "agent" ? [...summary.hosts, ...servers] : [])]),
      credentials: sorted(needed("credential")),
      variables,
      programs: sorted(needed("program")),
      environments: needed("environment"),
    },
    requires: requires.filter((each) => !isPath(each)),
  };
}

/** One broken package is left out. A server that fails or refuses stops the index, which would otherwise shrink unseen. */
export function isBrokenPackage(error: unknown): error is BerthError {
  return error instanceof BerthError && !["service_unavailable", "permission_denied"].includes(error.code);
}
