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
  const staged = await environments.get(project, filesFrom);
  const bundleDigest = await environments.use(staged, async ({ sandbox, record }) => {
    await placeFiles(await sandbox, []);
    return record.bundleDigest;
  });
  const { disk } = await environments.base(project, staged.id);
  return { disk, config, bundleDigest };
}
