import { ModelCatalogue } from "../../models/catalogue.ts";
import { recordTo, replayFrom } from "../../models/recording.ts";
import type { Settings, Variables } from "../../settings/settings.ts";
import { KEY_PREFIX } from "../data/data-folder.ts";

export async function configuredModels(settings: Settings, variables: Variables): Promise<ModelCatalogue> {
  const isBerthKey = (key: string): boolean => key.startsWith(KEY_PREFIX) || key === settings.apiKey;
  const models = settings.replay
    ? ModelCatalogue.of(await replayFrom(settings.replay))
    : new ModelCatalogue({ ...settings, variables, isBerthKey });
  return settings.record ? ModelCatalogue.of(recordTo(settings.record, models.resolve())) : models;
}
