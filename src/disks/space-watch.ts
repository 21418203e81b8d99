import { pollIntervalMs } from "../durability/disk-guard.ts";
import type { Layers } from "../sandbox/driver.ts";
import type { WorkingCopy } from "./working-copy.ts";

/** While the disk stays full for another reason, the sandboxes are not asked more often than this. */
const REST_MS = 250;

/**
 * Once sandboxes have eaten into the disk's reserve, each must save its changes. Those that need room cannot, and are
 * stopped and thrown away. Returns the function that ends the watch.
 */
export function watchSpace(layers: Layers | undefined, running: () => WorkingCopy[]): () => void {
  let timer: NodeJS.Timeout | undefined;
  const look = (): void => {
    const spare = layers?.spareBytes() ?? 0;
    if (spare < 0) for (const copy of running()) copy.checkpointUnlessBusy();
    timer = setTimeout(look, spare < 0 ? REST_MS : pollIntervalMs(spare)).unref();
  };
  if (layers) look();
  return () => clearTimeout(timer);
}
