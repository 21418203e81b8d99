import type { Socket } from "node:net";
import type { NetworkRule } from "../protocol/environment.ts";
import type { EgressDecision } from "../protocol/events.ts";
import type { Connector } from "./connector.ts";
import { BlockedError } from "./errors.ts";
import { headerValue, isPublicHeader, overriding, transformOf } from "./headers.ts";
import { maskResponse, withoutRangesOrCompression } from "./mask-response.ts";
import { Placeholders } from "./placeholders.ts";
import { isNarrowed, type Policy } from "./policy.ts";
import { headersOfRule } from "./rule-headers.ts";
import type { ReadSecret } from "./secrets.ts";
import { SentSecrets } from "./sent-secrets.ts";
import type { Target } from "./target.ts";
import { type IncomingResponse, type OutgoingRequest, Upstream } from "./upstream.ts";

export interface FilterOptions {
  /** These are the ids of the credentials that the environment's variables stand for. */
  placeholders: string[];
  readSecret: ReadSecret;
  onDecision(decision: EgressDecision): void;
}

type Subject = Omit<EgressDecision, "allowed" | "reason">;

const MAX_RECORDED_PATH = 512;
/** Many frameworks obey these in place of the request line. */
const METHOD_OVERRIDES = ["x-http-method-override", "x-http-method", "x-method-override"];
const PATH_OVERRIDES = ["x-original-url", "x-rewrite-url"];

/** Checks and records all of a session's traffic, adds secrets to requests, and masks them in responses. */
export class EgressFilter {
  private readonly upstream: Upstream;
  private readonly sent = new SentSecrets();
  private closed = false;

  constructor(
    private readonly policy: Policy,
    private readonly connector: Connector,
    private readonly options: FilterOptions,
  ) {
    this.upstream = new Upstream(connector);
  }

  /** Opens a tunnel, or returns undefined if the requests must be inspected. The caller records the decision. */
  async tunnel(target: Target): Promise<Socket | undefined> {
    const rules = this.policy.allowHost(target.host);
    if (rules.some(isNarrowed)) return undefined;
    if (this.connector.maySendSecrets(target)) {
      if (rules.some((rule) => rule.credential || transformOf(rule).length > 0)) return undefined;
      if ((await this.placeholdersFor(target)).trusted.length > 0) return undefined;
    }
    return this.upstream.connect(target, "tunnel");
  }

  async send(outgoing: OutgoingRequest): Promise<IncomingResponse> {
    const { target, method } = outgoing;
    const [path = ""] = outgoing.path.split("?");
    const subject: Subject = { host: target.host, port: target.port, method, path: path.slice(0, MAX_RECORDED_PATH) };
    let recorded = false;
    try {
      const rule = this.policy.allowRequest(target.host, method, path);
      refuseOverrides(rule, outgoing);
      const { prepared, injected, variants } = await this.addSecrets(rule, outgoing, path);
      const incoming = await this.upstream.send(prepared, () => {
        if (!recorded) this.record(injected ? { ...subject, injected } : subject);
        recorded = true;
      });
      return variants.length > 0 ? maskResponse(incoming, target.host, variants) : incoming;
    } catch (error) {
      if (!recorded || error instanceof BlockedError) this.record(subject, error);
      throw error;
    }
  }

  /** Only a `BlockedError` counts as not allowed. A host that is down was still allowed. */
  record(subject: Subject, error?: unknown): void {
    if (this.closed) return;
    const verdict = error instanceof BlockedError ? { allowed: false, reason: error.reason } : { allowed: true };
    this.options.onDecision({ ...subject, ...verdict });
  }

  close(): void {
    this.closed = true;
    this.upstream.close();
  }

  private async addSecrets(rule: NetworkRule, outgoing: OutgoingRequest, path: string) {
    const { target } = outgoing;
    const { headers, secrets } = this.connector.maySendSecrets(target)
      ? await headersOfRule(rule, target.host, path, this.options.readSecret)
      : { headers: transformOf(rule).filter(([name]) => isPublicHeader(name)), secrets: [] };
    const placeholders = await this.placeholdersFor(target);
    const swapped = await placeholders.swapIn(outgoing);
    const injected = secrets.length > 0 || placeholders.swapped;
    if (injected && /^TRAC[EK]$/.test(outgoing.method)) {
      throw new BlockedError(target.host, `${outgoing.method} would echo a secret`, "Use another method.");
    }
    const variants = this.sent.add(target.host, [...secrets, ...placeholders.trusted.map(({ value }) => value)]);
    const all = overriding(swapped.headers, headers);
    const prepared = { ...swapped, headers: variants.length > 0 ? withoutRangesOrCompression(all) : all };
    return { prepared, injected, variants };
  }

  private placeholdersFor(target: Target): Promise<Placeholders> {
    const { placeholders, readSecret } = this.options;
    return Placeholders.read(placeholders, target.host, this.connector.maySendSecrets(target), readSecret);
  }
}

function refuseOverrides(rule: NetworkRule, { target, headers }: OutgoingRequest): void {
  const overrides = [...(rule.methods ? METHOD_OVERRIDES : []), ...(rule.paths ? PATH_OVERRIDES : [])];
  const found = overrides.find((name) => headerValue(headers, name) !== undefined);
  if (found) throw new BlockedError(target.host, `${found} could get around the rule`, "Send the request without it.");
}
