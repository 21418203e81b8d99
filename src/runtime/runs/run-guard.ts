import type { Bundle } from "../../bundle/bundle.ts";
import type { OnError } from "../../bundle/hooks/policy.ts";
import { HookGuard } from "../../harness/hooks/hook-guard.ts";
import type { Fetch } from "../../protocol/fetch.ts";
import type { EnvironmentRecord } from "../../store/environment-store.ts";
import type { Bundles } from "../agents/bundles.ts";

/** Builds the guard of an environment's hooks, if it has any, only from what a client supplied. */
export async function guardOf(
  bundles: Bundles,
  { project, id, bundleDigest }: EnvironmentRecord,
  { hooks, skills }: Bundle,
  options: { fetch: Fetch; onError: OnError },
): Promise<HookGuard | undefined> {
  if (!hooks?.rules.length) return undefined;
  const files = await bundles.pinned(project, bundleDigest, hooks.fixed);
  return HookGuard.of(hooks.rules, { files, skills, environmentId: id, ...options });
}
