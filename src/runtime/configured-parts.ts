import { ModelCatalogue } from "../models/catalogue.ts";
import { recordTo, replayFrom } from "../models/recording.ts";
import { LocalDriver } from "../sandbox/drivers/local/local-driver.ts";
import { packagePath } from "../settings/package-path.ts";
import type { Settings, Variables } from "../settings/settings.ts";
import { type DataFolder, KEY_PREFIX } from "./data-folder.ts";

export async function configuredModels(settings: Settings, variables: Variables): Promise<ModelCatalogue> {
  const isBerthKey = (key: string): boolean => key.startsWith(KEY_PREFIX) || key === settings.apiKey;
  const models = settings.replay
    ? ModelCatalogue.of(await replayFrom(settings.replay))
    : new ModelCatalogue({ ...settings, variables, isBerthKey });
  return settings.record ? ModelCatalogue.of(recordTo(settings.record, models.resolve())) : models;
}

export function configuredDriver(settings: Settings, data: DataFolder): LocalDriver {
  return new LocalDriver({
    folder: data.sandboxes,
    image: settings.sandboxImage,
    guestPath: packagePath("dist/guest.cjs"),
    limits: {
      memoryMb: settings.sandboxMemoryMb,
      processes: settings.sandboxProcesses,
      cpus: settings.sandboxCpus,
      diskMb: settings.sandboxDiskMb,
    },
  });
}
