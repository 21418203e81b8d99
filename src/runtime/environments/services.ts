import type { SandboxPool } from "../../disks/disks.ts";
import type { Settings } from "../../settings/settings.ts";
import type { Store } from "../../store/store.ts";
import type { Bundles } from "../agents/bundles.ts";
import type { Environments } from "./environments.ts";
import { EnvironmentFiles } from "./files/files.ts";
import { EnvironmentResources } from "./resources.ts";
import { Shells } from "./shells.ts";
import { MB } from "./uploads/upload-delivery.ts";
import { Uploads } from "./uploads/uploads.ts";

/** What clients do with environments outside of runs. */
export interface EnvironmentServices {
  environmentResources: EnvironmentResources;
  files: EnvironmentFiles;
  uploads: Uploads;
  shells: Shells;
}

export function environmentServices(
  {
    settings,
    store,
    environments,
    bundles,
  }: { settings: Settings; store: Store; environments: Environments; bundles: Bundles },
  pool: SandboxPool,
): EnvironmentServices {
  const { disks } = environments;
  const uploadParts = { environments, store: store.environments, bundles, pool, maxBytes: settings.sandboxDiskMb * MB };
  return {
    environmentResources: new EnvironmentResources(
      environments,
      store.environments,
      pool,
      disks,
      settings.environmentDays,
    ),
    files: new EnvironmentFiles(environments),
    uploads: new Uploads(uploadParts, store.looseDisks, disks),
    shells: new Shells(environments),
  };
}
