import { chmodSync, chownSync, mkdirSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { BerthError, messageOf } from "../../../protocol/errors.ts";
import type { Diagnosis } from "../../diagnosis.ts";
import type { Driver, Limits, StartOptions } from "../../driver.ts";
import { Bases } from "./base/bases.ts";
import { diagnose } from "./diagnose.ts";
import { requirePrograms } from "./host/requirements.ts";
import { IS_ROOT, makePassage, SANDBOX_ID } from "./host/system.ts";
import { LayerFolders } from "./layer-folders.ts";
import { LocalGuest } from "./local-guest.ts";
import { GUEST_SCRIPT } from "./stages/inner-stage.ts";

export interface LocalOptions {
  folder: string;
  /** The bundled guest script. */
  guestPath: string;
  limits: Limits;
  /** The path of an image or a root filesystem, to use in place of the host's system. */
  image?: string;
}

/** Sandboxes on this machine: bubblewrap around overlays of the host's /usr, or of an image. */
export class LocalDriver implements Driver {
  readonly folder: string;
  readonly layers: LayerFolders;
  private readonly bases: Bases;
  private isPrepared = false;

  constructor(private readonly options: LocalOptions) {
    this.folder = resolve(options.folder);
    this.layers = new LayerFolders(join(this.folder, "layers"));
    this.bases = new Bases(this.folder, options.image);
  }

  /** Goes through every step of a real start, but spares Node's boot. */
  async check(): Promise<void> {
    const probe = await this.start({}, ["--version"]);
    probe.stdout.resume();
    await probe.exited;
    if (!probe.succeeded) throw probe.startFailure();
  }

  async start(options: StartOptions = {}, nodeArguments = [GUEST_SCRIPT]): Promise<LocalGuest> {
    const { lower = [], isInspection } = options;
    requirePrograms();
    this.prepareFolder();
    const { folder, layers } = this;
    const base = await this.bases.obtain(options.image);
    const [kept, inspected] = isInspection ? [undefined, options.upper] : [options.upper, undefined];
    const upper = layers.prepare(kept);
    const cleanUp = async (): Promise<void> => (kept ? layers.openWorkFolders(upper) : layers.remove(upper));
    try {
      const filesystem = { lower, upper, inspected };
      return new LocalGuest({ ...this.options, folder, base, filesystem, nodeArguments, cleanUp });
    } catch (error) {
      await cleanUp().catch(() => {});
      throw error;
    }
  }

  imageFor(wanted?: string): string {
    this.prepareFolder();
    return this.bases.successorOf(wanted);
  }

  async sweep(imagesInUse: Set<string>): Promise<void> {
    this.prepareFolder();
    await Promise.all([this.layers.sweep(), this.bases.sweep(imagesInUse)]);
  }

  diagnose(): Promise<Diagnosis[]> {
    return diagnose(this, this.options);
  }

  prepareFolder(): void {
    if (this.isPrepared) return;
    try {
      mkdirSync(dirname(this.folder), { recursive: true });
      mkdirSync(this.folder, { recursive: true, mode: 0o700 });
      // This folder alone keeps other users of the host out.
      if (IS_ROOT) chownSync(this.folder, 0, SANDBOX_ID);
      chmodSync(this.folder, IS_ROOT ? 0o710 : 0o700);
      for (const name of ["bases", "layers"]) makePassage(join(this.folder, name));
    } catch (cause) {
      const message = `Sandboxes cannot be kept in ${this.folder} (${messageOf(cause)}).\nSet BERTH_DATA_DIR to a folder of your own.`;
      throw new BerthError("failed_precondition", message, { cause });
    }
    this.isPrepared = true;
  }
}
