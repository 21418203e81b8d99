import { prefixDepth } from "../../egress/paths.ts";
import { matchesHost } from "../../egress/rules.ts";
import type { Network, NetworkRule } from "../../protocol/environment.ts";
import { rulesOf } from "../../protocol/environment.ts";

/**
 * The rules under which a source is fetched: any host, with the secrets of its own host's rule and for that host
 * alone. The first of `networks` that has a secret for the host gives it.
 */
export function sourceNetwork(url: URL, networks: (Network | undefined)[]): Network {
  const rule = signingRule(url, networks);
  const own = rule ? [{ domain: url.hostname, credential: rule.credential, transform: rule.transform }] : [];
  return { allowlist: [...own, { domain: "*" }] };
}

/** The paths on the source's host that its secret is for. */
export function secretPaths(url: URL, networks: (Network | undefined)[]): string[] {
  return signingRule(url, networks)?.paths ?? ["/"];
}

export function isCovered(url: URL, paths: string[]): boolean {
  return paths.some((path) => prefixDepth(path, url.pathname) >= 0);
}

function signingRule(url: URL, networks: (Network | undefined)[]): NetworkRule | undefined {
  return networks.map((network) => ruleFor(url, network)).find((each) => each && signsIn(each));
}

function signsIn({ credential, transform }: NetworkRule): boolean {
  return Boolean(credential || transform);
}

/** Of the most specific rules for the host, the one whose paths say most about the URL, and then one with a secret. */
function ruleFor(url: URL, network: Network | undefined): NetworkRule | undefined {
  const hostRank = ({ domain }: NetworkRule): number => (domain.includes("*") ? domain.length : Number.MAX_VALUE);
  const pathRank = ({ paths = ["/"] }: NetworkRule): number =>
    Math.max(0, ...paths.map((path) => sharedLength(path, url.pathname)));
  return rulesOf(network)
    .filter(({ domain }) => matchesHost(domain, url.hostname))
    .sort(
      (a, b) => hostRank(b) - hostRank(a) || pathRank(b) - pathRank(a) || Number(signsIn(b)) - Number(signsIn(a)),
    )[0];
}

/** A rule may name a folder above a repository, or some of the requests inside it. */
function sharedLength(a: string, b: string): number {
  const [shorter = "", longer = ""] = [a, b].map((path) => path.replace(/\/?$/, "/")).sort();
  return longer.startsWith(shorter) ? shorter.length : 0;
}
