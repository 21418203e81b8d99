import { type Stats, statfsSync, statSync } from "node:fs";
import { uptime } from "node:os";

const OVERLAYFS = 0x794c7630;
/** The kernel's clock is coarse, and gVisor's starts a moment after it has made its overlay. */
const MARGIN_MS = 2000;

/**
 * Gives a test for whether a path is still in the lower layers of a container's overlay. Before overlayfs changes a
 * file, it copies up every folder on the way, which renews their `ctime`. So a folder that is older than the upper layer
 * shows by its own `ctime` whether anything below it has changed.
 */
export function lowerLayerTest(): (stats: Stats) => boolean {
  if (statfsSync("/").type !== OVERLAYFS) return () => false;
  const { birthtimeMs, ctimeMs, dev } = statSync("/");
  // Without a time of birth, Node gives 0 or the `ctime`. A new container's layer is still no older than its kernel.
  const upperMadeAt = birthtimeMs > 0 && birthtimeMs < ctimeMs ? birthtimeMs : Date.now() - uptime() * 1000;
  // A volume is outside the overlay, and a file with several names can be changed through another folder.
  return (stats) =>
    stats.ctimeMs < upperMadeAt - MARGIN_MS && (stats.isDirectory() ? stats.dev === dev : stats.nlink === 1);
}
