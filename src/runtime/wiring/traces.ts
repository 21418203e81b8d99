import { BerthError } from "../../protocol/errors.ts";
import type { Log } from "../log.ts";
import type { Traces } from "../telemetry/traces.ts";

/** Nothing is loaded or sent unless a collector is named. The SDK reads the process's own variables, so this does too. */
export async function configuredTraces(log: Log): Promise<Traces | undefined> {
  const endpoint = otlpVariable("ENDPOINT");
  const { OTEL_SDK_DISABLED: disabled, OTEL_TRACES_EXPORTER: exporter } = process.env;
  if (!endpoint || disabled?.trim().toLowerCase() === "true" || exporter?.trim() === "none") return undefined;

  // Given a URL that it cannot read, the SDK would send to its default address instead.
  if (!/^https?:$/.test(URL.parse(endpoint.value)?.protocol ?? "")) {
    throw new BerthError("invalid_request", `${endpoint.name} is not valid: give an http:// or https:// URL.`);
  }
  const protocol = otlpVariable("PROTOCOL");
  if (protocol && protocol.value !== "http/protobuf") {
    const message = `Berth sends traces as http/protobuf only. Unset ${protocol.name}, and name the collector's HTTP port, usually 4318.`;
    throw new BerthError("invalid_request", message);
  }
  return new (await import("../telemetry/traces.ts")).Traces(log);
}

function otlpVariable(suffix: string): { name: string; value: string } | undefined {
  return [`OTEL_EXPORTER_OTLP_TRACES_${suffix}`, `OTEL_EXPORTER_OTLP_${suffix}`]
    .map((name) => ({ name, value: process.env[name]?.trim() ?? "" }))
    .find(({ value }) => value);
}
