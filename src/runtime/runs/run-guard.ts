import type { Bundle } from "../../bundle/bundle.ts";
import type { OnError } from "../../bundle/hooks/policy.ts";
import { HookGuard } from "../../harness/hooks/hook-guard.ts";
import type { Fetch } from "../../protocol/fetch.ts";
import type { EnvironmentRecord } from "../../store/environment-store.ts";
import type { Bundles } from "../agents/bundles.ts";

interface GuardOptions {
  project: string;
  environment: EnvironmentRecord;
  bundle: Bundle;
  bundles: Bundles;
  fetch: Fetch;
  onError: OnError;
}

/** Builds the guard of an environment's hooks, if it has any, only from what a client supplied. */
export async function guardOf(options: GuardOptions): Promise<HookGuard | undefined> {
  const { project, environment, bundle, bundles, fetch, onError } = options;
  const { hooks, skills } = bundle;
  if (!hooks?.rules.length) return undefined;
  const files = await bundles.pinned(project, environment.bundleDigest, hooks.fixed);
  return HookGuard.of(hooks.rules, { files, skills, environmentId: environment.id, fetch, onError });
}
