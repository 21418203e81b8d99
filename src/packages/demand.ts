import semver from "semver";
import { shorten } from "../bundle/text.ts";
import { type Requirement, releaseText, wantedText } from "./requirement.ts";

/** A requirement, and the chain that led to it. */
export interface Demand extends Requirement {
  by?: { demand: Demand; release: { version?: string; pin?: string; hash?: string } };
  /** For the start of a chain: the agent's own file that asks. */
  file?: string;
}

/** `AGENTS.md → report 1.2.0 → chart ^2` */
export function chainText(demand: Demand): string {
  const links = [`${demand.name} ${wantedText(demand)}`];
  let link = demand;
  for (; link.by; link = link.by.demand) links.push(`${link.by.demand.name} ${releaseText(link.by.release)}`);
  return [link.file, ...links.reverse()].join(" → ");
}

export function conflictText(demands: [Demand, ...Demand[]], versions: string[]): string {
  const [{ name, location }] = demands;
  const offer = versions.length
    ? `Its versions are ${shorten(semver.rsort([...versions]).join(", "), 300)}.`
    : "It has no versions: ask for a branch or commit, or for nothing.";
  const fix = demands.length > 1 ? " Change a range, or drop one of the skills that ask." : "";
  return [
    `No release of ${name} (${location.id}) meets ${demands.length > 1 ? "all of these" : "this"}:`,
    ...demands.map((demand) => `  ${chainText(demand)}`),
    offer + fix,
  ].join("\n");
}

export function cycleText(last: Demand): string {
  const chain = [last];
  for (let link = last; link.by; link = link.by.demand) chain.unshift(link.by.demand);
  const seen = new Set<string>();
  const end = chain.find(({ location }) => seen.size === seen.add(location.id).size) ?? last;
  return `These skills require each other in a cycle:\n  ${chainText(end)}\nOne of them must drop its requirement.`;
}

/**
 * Visits every demand, nearest to the agent first. `expand` is called for the first demand on each source, which also
 * gives the skill its name: so a name in AGENTS.md wins over any other.
 */
export async function walkDemands(
  roots: Demand[],
  expand: (demand: Demand) => Promise<{ version?: string; pin?: string; requires: Requirement[] } | undefined>,
): Promise<Demand[]> {
  const all = [...roots];
  const seen = new Set<string>();
  for (const demand of all) {
    if (seen.has(demand.location.id)) continue;
    seen.add(demand.location.id);
    const release = await expand(demand);
    if (release) for (const requirement of release.requires) all.push({ ...requirement, by: { demand, release } });
  }
  return all;
}
