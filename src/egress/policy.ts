import type { NetworkRule } from "../protocol/environment.ts";
import type { Ceiling } from "./ceiling.ts";
import { BlockedError } from "./errors.ts";
import { prefixDepth } from "./paths.ts";
import { normalizePattern, patternsFor } from "./rules.ts";

/** Finds the rule that allows a host or a request, and throws a `BlockedError` if none does. */
export class Policy {
  private readonly byPattern = new Map<string | undefined, NetworkRule[]>();

  constructor(
    rules: NetworkRule[],
    private readonly ceiling: Ceiling,
  ) {
    for (const rule of rules) {
      const pattern = normalizePattern(rule.domain);
      this.byPattern.set(pattern, [...(this.byPattern.get(pattern) ?? []), rule]);
    }
  }

  /** Only the rules of the most specific pattern apply, because otherwise `*` would undo every restriction. */
  matching(host: string): NetworkRule[] {
    return this.byPattern.get(patternsFor(host).find((pattern) => this.byPattern.has(pattern)) ?? "") ?? [];
  }

  allowHost(host: string): NetworkRule[] {
    this.ceiling.check(host);
    const rules = this.matching(host);
    if (rules.length > 0) return rules;
    const reason = this.byPattern.size > 0 ? "it is not in the allowlist" : "the network is disabled";
    const fix = `To allow it, add {"domain": "${host}"} to the environment's network.allowlist.`;
    throw new BlockedError(host, reason, fix);
  }

  /** The longest path prefix wins, then a rule that lists methods, then the earlier rule. */
  allowRequest(host: string, method: string, path: string): NetworkRule {
    const rules = this.allowHost(host);
    const scores = rules.map((rule) => scoreOf(rule, method, path));
    const best = Math.max(...scores);
    const rule = rules[scores.indexOf(best)];
    if (rule && best >= 0) return rule;
    const fix = `Its rules allow ${rules.map(describe).join("; ")}. To allow more, change methods or paths in the environment's network.allowlist.`;
    throw new BlockedError(host, "no rule allows this method and path", fix);
  }
}

export function isNarrowed(rule: NetworkRule): boolean {
  return rule.methods !== undefined || rule.paths !== undefined;
}

function scoreOf({ methods, paths = ["/"] }: NetworkRule, method: string, path: string): number {
  if (methods && !methods.some((allowed) => allowed.toUpperCase() === method)) return -1;
  const depth = paths.reduce((deepest, prefix) => Math.max(deepest, prefixDepth(prefix, path)), -1);
  return depth < 0 ? -1 : 2 * depth + (methods ? 1 : 0);
}

function describe({ methods, paths }: NetworkRule): string {
  return `${methods?.join(", ").toUpperCase() ?? "any method"} on ${paths?.join(", ") ?? "any path"}`;
}
