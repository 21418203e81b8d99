import { BerthError } from "../protocol/errors.ts";
import type { DiskContent } from "../store/disk-store.ts";

/** A disk is a name for the snapshot that a sandbox works on. This is a stored format. */
export interface DiskState {
  /** The snapshot of the last checkpoint. */
  head: string;
  /** The base image that the disk last ran on. */
  image?: string;
  /** It is a fork with no installed packages, so it moves to the current image when it first runs. */
  followsImage?: boolean;
  /** The model has not been told these yet. */
  notices: string[];
  /** The command lines of the background processes at the last checkpoint. */
  processes: string[];
  /** A call may have changed files since the last turn ended. */
  isMidTurn?: boolean;
  /** Bottom first. */
  layers: Layer[];
  /** A guest writes to this layer, or did when it was lost. If it `isRecoverable`, it is no older than `head`. */
  upper?: { id: string; isRecoverable?: boolean };
}

export interface Layer {
  id: string;
  /** What this layer and those below it show together. It is unknown inside a stack of several disks' layers. */
  snapshot?: string;
  room: number;
  /** No other disk has this top layer, so the next guest can write to it again. Folders in it can then still be renamed. */
  canReopen?: boolean;
}

export function recoverable(upper: DiskState["upper"]): DiskState["upper"] {
  return upper && { ...upper, isRecoverable: true };
}

export function contentOf(state: DiskState): DiskContent {
  const layers = state.layers.flatMap(({ id, snapshot = "" }) => [id, snapshot]);
  return { state: JSON.stringify(state), holds: [state.head, state.upper?.id ?? "", ...layers] };
}

export function lostDisk(name: string): BerthError {
  const fix =
    "Check that BERTH_DATA_DIR and BERTH_SANDBOX are those that it was made with, or start a new environment.";
  return new BerthError("not_found", `The files of ${name} are missing. ${fix}`);
}
