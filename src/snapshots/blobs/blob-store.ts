/** Where the content of snapshots is kept: a folder, or a bucket. A key is names joined by `/`. */
export interface BlobStore {
  /** How many blobs are worth moving at once. */
  readonly concurrency: number;
  /** Resolves once the blob would survive a power cut. */
  put(key: string, content: Buffer): Promise<void>;
  /** Resolves with nothing if there is no such blob. */
  get(key: string): Promise<Buffer | undefined>;
  /** Does nothing if there is no such blob. */
  delete(key: string): Promise<void>;
  /** Rejects, with the fix, if blobs cannot be stored now. */
  check(): Promise<void>;
  /** Throws if the disk that the blobs share with the database is full. */
  requireSpace?(): void;
}

/** The last characters of an id vary most, so they spread the blobs over folders. */
export function blobKey(id: string): string {
  return `objects/${id.slice(-2)}/${id}`;
}
