import { spawn } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { readKernelFile } from "../../../concurrency/processes.ts";
import { spareBytes } from "../../../durability/reserve.ts";
import type { Layers } from "../../driver.ts";
import { abandonedIn, HELPER_ENV, makeSandboxFolder, newId, removeTree } from "./host/system.ts";

/** A layer has a part for each overlay: one for /usr, and one for everything else. */
export const PARTS = ["root", "usr"] as const;
export type Part = (typeof PARTS)[number];

/** Either of these empty files vouches for a layer: the first for good, and the second until the machine goes down. */
const FLUSHED = "flushed";
const THIS_BOOT = `boot-${readKernelFile("/proc/sys/kernel/random/boot_id")}`;
const THROWAWAY = "throwaway-";

/** The folders of layers. The host never opens anything inside their parts. */
export class LayerFolders implements Layers {
  constructor(readonly folder: string) {}

  /** Makes the layer if it is new. With no name, it is one that the caller must remove. */
  prepare(layer = THROWAWAY + newId()): string {
    if (fs.existsSync(this.path(layer))) return layer;
    for (const part of PARTS) for (const name of [part, `${part}-work`]) makeSandboxFolder(this.path(layer, name));
    this.adopt(layer);
    return layer;
  }

  /** Vouches for a layer until the machine goes down. Returns false if it is gone. */
  adopt(layer: string): boolean {
    if (!PARTS.every((part) => fs.existsSync(this.path(layer, part)))) return false;
    fs.chmodSync(this.path(layer), 0o755);
    fs.writeFileSync(this.path(layer, THIS_BOOT), "");
    return true;
  }

  /** Overlayfs leaves folders of mode 000, which would keep an ordinary user from deleting the data folder. */
  openWorkFolders(layer: string): void {
    const paths = ["work", "work/incompat", "work/incompat/volatile"];
    for (const part of PARTS) for (const path of paths) fs.chmodSync(this.path(layer, `${part}-work`, path), 0o700);
  }

  spareBytes(): number {
    return spareBytes(this.folder);
  }

  isSound(layer: string): boolean {
    const has = (name: string): boolean => fs.existsSync(this.path(layer, name));
    return PARTS.every(has) && (has(THIS_BOOT) || has(FLUSHED));
  }

  /** Node has no call for syncfs(2). The helper may outlive a command, which so need not wait for the disk. */
  flush(layers: string[]): void {
    const script = `sync -f . && for layer; do touch "$layer/${FLUSHED}"; done`;
    const options = { cwd: this.folder, env: HELPER_ENV, stdio: "ignore", detached: true } as const;
    spawn("/bin/sh", ["-c", script, "sh", ...layers], options)
      .on("error", () => {})
      .unref();
  }

  /** The marks go first, so that half a layer is never taken for a sound one. */
  async remove(layer: string): Promise<void> {
    for (const mark of [THIS_BOOT, FLUSHED]) fs.rmSync(this.path(layer, mark), { force: true });
    if (fs.existsSync(this.path(layer))) await removeTree(this.path(layer));
  }

  /** Deletes the throwaway layers of processes that were killed. */
  async sweep(): Promise<void> {
    const abandoned = abandonedIn(this.folder).filter((path) => path.startsWith(this.path(THROWAWAY)));
    if (abandoned.length > 0) await removeTree(...abandoned);
  }

  path(layer: string, ...rest: string[]): string {
    return join(this.folder, layer, ...rest);
  }
}
