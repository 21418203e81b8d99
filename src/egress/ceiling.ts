import { BerthError, messageOf } from "../protocol/errors.ts";
import { BlockedError } from "./errors.ts";
import { checkHostPattern, normalizePattern, patternsFor } from "./rules.ts";

/** Restricts all traffic to the hosts that the operator lists. With no list, it blocks nothing. */
export class Ceiling {
  private readonly patterns: Set<string | undefined>;

  constructor(patterns = ["*"]) {
    try {
      for (const pattern of patterns) checkHostPattern(pattern);
    } catch (error) {
      throw new BerthError("invalid_request", `BERTH_EGRESS_CEILING: ${messageOf(error)}`);
    }
    this.patterns = new Set(patterns.map(normalizePattern));
  }

  check(host: string): void {
    if (patternsFor(host).some((pattern) => this.patterns.has(pattern))) return;
    const fix = "The operator can add it to BERTH_EGRESS_CEILING.";
    throw new BlockedError(host, "it is outside this server's ceiling", fix);
  }
}
