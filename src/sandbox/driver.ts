import type { Readable, Writable } from "node:stream";
import type { Views } from "../guest/messages.ts";
import type { Diagnosis } from "./diagnosis.ts";

export const MB = 1024 * 1024;

export interface Limits {
  memoryMb: number;
  /** Threads count too. */
  processes: number;
  cpus: number;
  diskMb: number;
}

/** A fast writer overshoots the disk limit before it is stopped. Its files are kept up to this size, and no further. */
export function hardDiskLimit({ diskMb }: Limits): number {
  return (2 * diskMb + 64) * MB;
}

/** Starts guests that have no network. Storing files, taking turns and restarting are not its job. */
export interface Driver {
  /** Rejects with a `failed_precondition` that names the cause and the fix when no sandbox can start. */
  check(): Promise<void>;
  /** With no options, the guest sees the plain base image, and its writes go when it stops. */
  start(options?: StartOptions): Promise<Guest>;
  /** Removes what crashes left, and the images that no disk runs on. */
  sweep(imagesInUse: Set<string>): Promise<void>;
  diagnose(): Promise<Diagnosis[]>;
  close?(): Promise<void>;
  /** The image that `start` would use for this wish, if that is known before a guest runs. */
  imageFor?(wanted?: string): string;
  /** A driver that has layers starts at the same cost whatever the size. Any other is sent all the files each time. */
  readonly layers?: Layers;
}

export interface StartOptions {
  /** It is used if the driver still has it. */
  image?: string;
  /** These layers are mounted on the image, bottom first. */
  lower?: string[];
  /** The guest writes to this layer, which is made if it is new. */
  upper?: string;
  /** The guest runs on the plain image, and only looks at the layers, so that nothing in them can keep it from starting. */
  isInspection?: boolean;
}

/** Folders of overlayfs, each with what one guest wrote. They are a cache of snapshots, and may be lost. */
export interface Layers {
  /** The room that they may still take. It is negative once the disk's reserve is being used. */
  spareBytes(): number;
  /** False if the layer is gone, or if a power cut may have damaged it. */
  isSound(layer: string): boolean;
  /** Begins to make layers that are no longer written to last through a power cut. */
  flush(layers: string[]): void;
  remove(layer: string): Promise<void>;
}

export interface Guest {
  /** It changes whenever the base image's contents do. */
  image: string;
  /** No byte may be lost, from the first on. Either stream may be destroyed at any time. */
  stdin: Writable;
  /** It closes when the guest ends. */
  stdout: Readable;
  /** Resolves when every process is gone, for whatever reason. It never rejects. */
  exited: Promise<void>;
  /** Where the guest can read its layers apart. */
  views?: Views;
  /** The size of the upper layer when the host last counted it. */
  countedBytes?: number;
  /** Says why a guest that has exited never answered. */
  startFailure(): Error;
  /** Gives the limits that the host has seen hit since the last call, in words for the model. */
  takeNotes?(): string[];
  /** An idle guest is checked less often, and does not keep this process alive. */
  setIdle(idle: boolean): void;
  /** Kills every process. It never rejects, and may be called again. */
  stop(): Promise<void>;
}
