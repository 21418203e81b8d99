/**
 * A lock for each disk, shared by every process, and the manifest that it guards. The two are kept together so that
 * one step can check the holder and write. A manifest is a few kilobytes of text.
 */
export interface DiskLocks {
  /**
   * Waits until nobody else holds the lock, in this process or another, or rejects with the signal's reason. The disk
   * need not exist. `onWanted` is called, once or more, when somebody else waits for the lock, or it is lost.
   */
  acquire(disk: string, signal: AbortSignal, onWanted: () => void): Promise<DiskLock>;
  /** The disk's manifest, if it has one. Needs no lock. */
  read(disk: string): Promise<string | undefined>;
}

/** It ends with its process. It may also be taken from a process that has stalled. */
export interface DiskLock {
  /** Replaces the manifest, or deletes it. Rejects, and changes nothing, if somebody else has acquired the lock since. */
  write(manifest: string | undefined): Promise<void>;
  /** Rejects if somebody else has acquired the lock since. */
  confirm(): Promise<void>;
  /** Never throws. */
  release(): void;
}
