import { MB } from "../../sandbox/driver.ts";
import type { Settings } from "../../settings/settings.ts";
import type { Store } from "../../store/store.ts";
import type { Bundles } from "../agents/bundles.ts";
import type { DataFolder } from "../data/data-folder.ts";
import type { Environments } from "./environments.ts";
import { EnvironmentFiles } from "./files/files.ts";
import { EnvironmentResources } from "./resources.ts";
import { ShellSocket } from "./shell-socket.ts";
import { Shells } from "./shells.ts";
import { Uploads } from "./uploads/uploads.ts";

/** What clients do with environments outside of runs. */
export interface EnvironmentServices {
  environmentResources: EnvironmentResources;
  files: EnvironmentFiles;
  uploads: Uploads;
  shells: Shells;
  /** A process that keeps sandboxes alive listens on it. */
  shellSocket: ShellSocket;
}

export function environmentServices(parts: {
  settings: Settings;
  store: Store;
  environments: Environments;
  bundles: Bundles;
  data: DataFolder;
}): EnvironmentServices {
  const { settings, store, environments, bundles, data } = parts;
  const shellSocket = new ShellSocket(environments, data.sockets);
  return {
    environmentResources: new EnvironmentResources(environments, store.environments, settings.environmentDays),
    files: new EnvironmentFiles(environments),
    uploads: new Uploads({ environments, bundles, maxBytes: settings.sandboxDiskMb * MB }, store.looseDisks),
    shells: new Shells(environments, shellSocket),
    shellSocket,
  };
}
