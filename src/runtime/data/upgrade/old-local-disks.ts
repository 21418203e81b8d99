import * as fs from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { lostDisk } from "../../../disks/disk-state.ts";
import { RunningGuest, type SandboxParts } from "../../../disks/running-guest.ts";
import { removeTree } from "../../../sandbox/drivers/local/host/system.ts";
import { PARTS } from "../../../sandbox/drivers/local/layer-folders.ts";
import type { LocalDriver } from "../../../sandbox/drivers/local/local-driver.ts";
import type { OldDisk, OldDisks } from "./upgrade-disks.ts";

const id = z.string().regex(/^[0-9a-f]+$/);
const ManifestSchema = z.object({ base: id, frozen: z.array(id), writable: id.optional() });

/** The local driver had a folder for each disk, whose manifest named overlayfs layers. Those stay, as a cache. */
export class OldLocalDisks implements OldDisks {
  private readonly folder: string;

  constructor(private readonly driver: LocalDriver) {
    this.folder = join(driver.folder, "disks");
  }

  /** Makes a disk of a backup, whose layers the caller then fills. */
  add(name: string, manifest: z.infer<typeof ManifestSchema>): void {
    this.driver.prepareFolder();
    fs.mkdirSync(join(this.folder, name), { recursive: true, mode: 0o700 });
    fs.writeFileSync(join(this.folder, name, "manifest.json"), JSON.stringify(manifest));
    for (const layer of manifest.frozen) this.driver.layers.prepare(layer);
  }

  async list(): Promise<OldDisk[]> {
    return (fs.existsSync(this.folder) ? fs.readdirSync(this.folder) : []).flatMap((name) => {
      const { base: image, frozen = [], writable } = this.manifestOf(name) ?? {};
      const layers = [...frozen, ...(writable ? [writable] : [])].filter((layer) => !this.isEmpty(layer));
      return image ? { name, image, layers } : [];
    });
  }

  async *open(
    parts: SandboxParts,
    disk: OldDisk,
    start: number,
    snapshotBelow: () => string,
  ): AsyncGenerator<RunningGuest> {
    const { layers, image } = disk;
    if (!layers.every((layer) => this.driver.layers.adopt(layer))) throw lostDisk(disk.name);
    for (let index = start; index < layers.length; index++) {
      const options = { image, lower: layers.slice(0, index), upper: layers[index], isInspection: true };
      const running = await RunningGuest.start(parts, options, snapshotBelow());
      try {
        yield running;
      } finally {
        await running.guest.stop();
      }
    }
  }

  /** The layers that snapshots have taken over are marked as sound. A disk that could not be read is set aside. */
  async remove(disks: OldDisk[]): Promise<void> {
    const { folder, layers } = this.driver;
    if (!fs.existsSync(this.folder)) return;
    layers.flush([...new Set(disks.flatMap((disk) => disk.layers))].filter((layer) => layers.isSound(layer)));
    const empty = disks
      .flatMap(({ name }) => this.manifestOf(name)?.writable ?? [])
      .filter((layer) => this.isEmpty(layer));
    const leftovers = ["pins", "scratch", "swept"].map((name) => join(folder, name));
    const paths = [...empty.map((layer) => layers.path(layer)), ...leftovers];
    while (paths.length > 0) await removeTree(...paths.splice(0, 500));
    const aside = join(folder, "lost-disks");
    fs.renameSync(this.folder, aside);
    for (const { name } of disks) fs.rmSync(join(aside, name), { recursive: true });
    if (fs.readdirSync(aside).length === 0) fs.rmdirSync(aside);
  }

  private manifestOf(name: string): z.infer<typeof ManifestSchema> | undefined {
    try {
      return ManifestSchema.parse(JSON.parse(fs.readFileSync(join(this.folder, name, "manifest.json"), "utf8")));
    } catch (error) {
      const isDamaged = error instanceof SyntaxError || error instanceof z.ZodError;
      if (isDamaged || (error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
      throw error;
    }
  }

  private isEmpty(layer: string): boolean {
    try {
      return PARTS.every((part) => fs.readdirSync(this.driver.layers.path(layer, part)).length === 0);
    } catch {
      // It is missing, or the agent changed the mode of `/`.
      return false;
    }
  }
}
