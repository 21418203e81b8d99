import { join } from "node:path";
import { Disks } from "../../src/disks/disks.ts";
import { tarOfSnapshot } from "../../src/runtime/environments/files/download.ts";
import { Ownership } from "../../src/runtime/runs/ownership.ts";
import { FolderBlobs } from "../../src/snapshots/blobs/folder-blobs.ts";
import { DiskStore } from "../../src/store/disk-store.ts";
import { ObjectStore } from "../../src/store/object-store.ts";
import { OwnerStore } from "../../src/store/owner-store.ts";
import { openSqlite } from "../../src/store/sqlite.ts";

/** Disks as a runtime opens them. By default, the database and the blobs are in `home`. */
export async function openDisks(home, { driver, limits, idleMs = 60_000, maxAlive = 16, ...given }) {
  const db = given.db ?? (await openSqlite(join(home, "berth.db")));
  const blobs = given.blobs ?? new FolderBlobs(join(home, "snapshots"));
  const owners = new Ownership(new OwnerStore(db), console, Boolean(given.db));
  const store = { disks: new DiskStore(db), objects: new ObjectStore(db) };
  const sweepStamp = join(home, "swept");
  const disks = new Disks({ driver, blobs, store, owners, limits, idleMs, maxAlive, sweepStamp });
  let closed;
  const close = () =>
    (closed ??= disks
      .close()
      .then(() => owners.leave())
      .then(() => db.destroy()));
  return { disks, db, close, stateOf: async (name) => JSON.parse((await store.disks.find(name)).state) };
}

/** The tar of a disk, or of what it has gained since a snapshot. */
export async function download(disks, disk, since?) {
  const { snapshot, release } = await disks.pin(disk);
  return tarOfSnapshot(disks.snapshots, snapshot, { since }).once("close", release);
}
