import type { EnvironmentConfig } from "../../protocol/environment.ts";
import { BerthError } from "../../protocol/errors.ts";

/** Refuses what cannot be asked of an environment that exists. */
export function checkReuse({ environment_id, sources, env }: EnvironmentConfig): void {
  if (!environment_id || !(sources?.length || env)) return;
  throw new BerthError(
    "invalid_request",
    '"sources" and "env" cannot change once an environment exists. Leave them out, or leave out "environment_id".',
  );
}
