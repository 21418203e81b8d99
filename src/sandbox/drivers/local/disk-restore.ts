import type { Driver } from "../../driver.ts";
import type { DiskLayout } from "./disk-capture.ts";
import { type Launcher, LocalContents } from "./launcher.ts";
import type { Part } from "./layer-store.ts";
import { unpackPart } from "./layer-tar.ts";
import { requirePrograms } from "./requirements.ts";

const USER = "restore";

/** Rebuilds captured disks in a folder that nothing else uses yet. After a failure, delete that folder. */
export class DiskRestore {
  constructor(
    private readonly driver: Driver,
    private readonly launcher: Launcher,
  ) {}

  /** Makes the disks, with empty layers for `fill`. */
  async create(layouts: DiskLayout[]): Promise<void> {
    const { launcher } = this;
    const all = [...new Set(layouts.flatMap(({ layers }) => layers))];
    launcher.prepareFolder();
    for (const layer of all) launcher.store.create(USER, layer);
    for (const { name, base, layers } of layouts) {
      await this.driver.create(name, [new LocalContents(launcher, { layers, release: async () => {} }, base)]);
    }
    await launcher.store.release(all, USER);
  }

  async fill(layer: string, part: Part, bytes: AsyncIterable<Buffer>): Promise<void> {
    requirePrograms();
    await unpackPart(this.launcher.folder, layer, part, bytes);
  }
}
