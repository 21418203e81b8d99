import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { type RequestOptions, request } from "node:https";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { BerthError, messageOf } from "../../../protocol/errors.ts";
import type { ClusterAccess } from "./cluster-access.ts";

export const REQUEST_TIMEOUT_MS = 30_000;
const ATTEMPTS_WHEN_BUSY = 5;
const GROUPS = { pods: "api/v1", events: "api/v1", leases: "apis/coordination.k8s.io/v1" };
const FIXES: Record<number, string> = {
  401: "Check the credentials in the kubeconfig or the service account.",
  403: "docs/deployment.md lists the rights and the namespace that Berth needs.",
};

export type Resource = keyof typeof GROUPS;

export class KubernetesApiError extends BerthError {
  constructor(
    readonly httpStatus: number,
    reason: string,
  ) {
    const message = `Kubernetes refused a request (${httpStatus}): ${reason}\n${FIXES[httpStatus] ?? ""}`;
    super("failed_precondition", message.trim());
  }

  static async of(response: IncomingMessage): Promise<KubernetesApiError> {
    const body = await text(response).catch(() => "");
    const isStatus = response.headers["content-type"]?.includes("json") && body.trimEnd().endsWith("}");
    return new KubernetesApiError(response.statusCode ?? 0, isStatus ? JSON.parse(body).message : body.slice(0, 500));
  }
}

export function isGone(error: unknown): boolean {
  return error instanceof KubernetesApiError && error.httpStatus === 404;
}

/** Makes the few API calls that Berth needs, all in one namespace. */
export class KubernetesApi {
  private clockOffsetMs = 0;

  constructor(private readonly access: ClusterAccess) {}

  get namespace(): string {
    return this.access.namespace;
  }

  /** Uses the API server's clock, so that replicas agree on the time. */
  now(): number {
    return Date.now() + this.clockOffsetMs;
  }

  /** `rest` is a query, or a path that starts with a slash. */
  async call<T>(method: string, resource: Resource, rest = "", body?: object): Promise<T> {
    const response = await this.send(method, this.url(resource, rest), AbortSignal.timeout(REQUEST_TIMEOUT_MS), body);
    return JSON.parse(await text(response));
  }

  /** Yields an object as it is now and after each change. The server may end the watch at any time. */
  async *watch<T>(resource: Resource, name: string, signal: AbortSignal): AsyncIterable<{ type: string; object: T }> {
    const url = this.url(resource, `?watch=1&timeoutSeconds=10&fieldSelector=metadata.name%3D${name}`);
    const response = await this.send("GET", url, signal);
    try {
      for await (const line of createInterface({ input: response })) yield JSON.parse(line);
    } catch {
      // The server's timeout may cut the connection, even inside a line, so that counts as a normal end.
      signal.throwIfAborted();
    } finally {
      response.on("error", () => {}).destroy();
    }
  }

  url(resource: Resource, rest: string): string {
    return `${this.access.server}/${GROUPS[resource]}/namespaces/${this.namespace}/${resource}${rest}`;
  }

  async connectionOptions(): Promise<RequestOptions & { headers: Record<string, string> }> {
    const { token, ...certificate } = await this.access.credentials();
    return { ...this.access.tls, ...certificate, headers: token ? { authorization: `Bearer ${token}` } : {} };
  }

  unreachable(cause: unknown): BerthError {
    const message = `Berth cannot reach Kubernetes at ${this.access.server}: ${messageOf(cause)}`;
    return new BerthError("failed_precondition", message, { cause });
  }

  private async send(method: string, url: string, signal: AbortSignal, body?: object): Promise<IncomingMessage> {
    for (let attempt = 1; ; attempt++) {
      const response = await this.sendOnce(method, url, signal, body).catch((error: unknown) => {
        throw this.unreachable(error);
      });
      const { statusCode = 0, headers } = response;
      if (headers.date) this.clockOffsetMs = Date.parse(headers.date) - Date.now();
      if (statusCode < 300) return response;
      const error = await KubernetesApiError.of(response);
      if (statusCode !== 429 || attempt === ATTEMPTS_WHEN_BUSY) throw error;
      await sleep(1000 * Math.min(Number(headers["retry-after"]) || 1, 4));
    }
  }

  private async sendOnce(method: string, url: string, signal: AbortSignal, body?: object): Promise<IncomingMessage> {
    const options = await this.connectionOptions();
    options.headers["content-type"] = method === "PATCH" ? "application/merge-patch+json" : "application/json";
    const outgoing = request(url, { ...options, method, signal });
    // A failure after the response has begun reaches whoever reads it.
    outgoing.on("error", () => {}).end(body && JSON.stringify(body));
    return (await once(outgoing, "response"))[0];
  }
}
