import * as fs from "node:fs";
import { basename, join } from "node:path";
import { waitForLock } from "../../../../concurrency/process-lock.ts";
import { abandonedIn, flushFilesystem, makePassage, newId, removeTree, shortHash, touch } from "../host/system.ts";
import { fillGuestNode } from "./guest-node.ts";
import { fillFromHost, hostBaseId } from "./host-base.ts";
import { fillFromImage, imageId, VARIABLES_SCRIPT } from "./image-base.ts";

export interface Base {
  id: string;
  /** Whoever keeps using it must `touch` it daily. */
  folder: string;
  /** For a base that was unpacked from an image: the folder of the guest's Node. */
  guestNode?: string;
}

type Fill = (draft: string) => Promise<void>;

/** What lies under the layers: the host's system or an image. Each is built once, whichever processes need it. */
export class Bases {
  private readonly folder: string;
  private readonly building = new Map<string, Promise<void>>();
  private imageId?: string;

  constructor(
    private readonly driverFolder: string,
    private readonly image?: string,
  ) {
    this.folder = join(driverFolder, "bases");
  }

  /** The base for new disks. An image's files are looked at once in a process. */
  private currentId(): string {
    if (!this.image) return hostBaseId();
    this.imageId ??= imageId(this.image, this.driverFolder);
    return this.imageId;
  }

  /** The base for a disk that last ran on `id`. */
  successorOf(id?: string): string {
    return id && (this.isUnpacked(id) || id === hostBaseId()) ? id : this.currentId();
  }

  async obtain(previous?: string): Promise<Base> {
    const id = this.successorOf(previous);
    const { image } = this;
    const isImage = image && id === this.imageId;
    const folder = await this.ensure(id, isImage ? (draft) => fillFromImage(draft, image) : fillFromHost);
    if (!this.isUnpacked(id)) return { id, folder };
    return { id, folder, guestNode: await this.ensure(`node-${shortHash([hostBaseId()])}`, fillGuestNode) };
  }

  /** An unpacked image stays for as long as a disk runs on it. */
  async sweep(inUse: Set<string>): Promise<void> {
    const isKept = (id: string): boolean => id === hostBaseId() || (inUse.has(id) && this.isUnpacked(id));
    const unused = abandonedIn(this.folder).filter((path) => !isKept(basename(path)));
    await Promise.allSettled(unused.map((path) => this.discard(path)));
  }

  private isUnpacked(id: string): boolean {
    return fs.existsSync(join(this.folder, id, VARIABLES_SCRIPT));
  }

  private async ensure(name: string, fill: Fill): Promise<string> {
    const target = join(this.folder, name);
    if (fs.existsSync(target)) touch(target);
    else {
      const build = this.building.get(name) ?? this.build(target, fill).finally(() => this.building.delete(name));
      this.building.set(name, build);
      await build;
    }
    return fs.realpathSync(target);
  }

  private async build(target: string, fill: Fill): Promise<void> {
    const lock = await waitForLock(`${target}.lock`);
    const prefix = `draft-${basename(target)}-`;
    const draft = join(this.folder, prefix + newId());
    try {
      if (fs.existsSync(target)) return;
      await this.removeDrafts(prefix);
      makePassage(draft);
      await fill(draft);
      // A power cut must not leave empty files under the name of a whole base.
      await flushFilesystem(draft);
      fs.renameSync(draft, target);
    } finally {
      // Again, since the helpers of a killed builder may have been writing until now.
      await this.removeDrafts(prefix);
      lock.release({ forGood: true });
    }
  }

  /** Needs the base's lock. Each builder that was killed has left a draft, of some hundred megabytes. */
  private async removeDrafts(prefix: string): Promise<void> {
    const names = await fs.promises.readdir(this.folder).catch(() => []);
    const drafts = names.filter((name) => name.startsWith(prefix));
    await Promise.allSettled(drafts.map((name) => removeTree(join(this.folder, name))));
  }

  /** Renamed first, so that half a base never has a base's name. */
  private async discard(path: string): Promise<void> {
    const doomed = join(this.folder, `draft-${newId()}`);
    fs.renameSync(path, doomed);
    await removeTree(doomed);
  }
}
