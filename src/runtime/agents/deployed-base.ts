import type { EnvironmentRef } from "../../protocol/environment.ts";
import type { Blueprint } from "../../store/agent-store.ts";
import type { Environments } from "../environments/environments.ts";
import { placeFiles } from "../environments/place-files.ts";

/** A base with the files that a client uploaded to one environment, under the sources and rules of `settings`. */
export async function deployedBase(
  environments: Environments,
  project: string,
  filesFrom: string,
  settings: EnvironmentRef | undefined,
): Promise<Blueprint> {
  const { config } = await environments.base(project, settings);
  const staged = await environments.open(await environments.get(project, filesFrom));
  await staged.sandbox.then((sandbox) => placeFiles(sandbox, [])).finally(() => staged.release());
  const { disk } = await environments.base(project, staged.record.id);
  return { disk, config, bundleDigest: staged.record.bundleDigest };
}
