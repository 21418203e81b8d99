import { readdirSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { MAX_LAYERS } from "../../src/sandbox/drivers/container/flatten.ts";
import { dockerDisks, imageEdition, loadImage } from "../support/docker.ts";
import { imageArchive } from "../support/images.ts";
import { bash, runOn, started } from "../support/sandbox.ts";
import { downloaded } from "../support/sandbox-suite.ts";
import { tarOf } from "../support/tar-archive.ts";

function open(options = {}) {
  const made = await dockerDisks(options);
  onTestFinished(made.dispose);
  const layers = () => readdirSync(join(made.folder, "layers")).map((name) => join(made.folder, "layers", name));
  return { ...made, layers, run: (disk: string, script: string) => runOn(made.disks, disk, script) };
}

async function withDisk(options = {}) {
  const opened = open(options);
  await opened.disks.create("a");
  return opened;
}

test("owners, modes, times, links, odd names and edits to the image reach a disks that asks for the disk", async () => {
  const { run, folder, disks } = await withDisk();
  const look = `find /d -printf '%p %y %m %U:%G %n %l %Ts\\n' | sort | cat -v; cat /d/hard; tail -1 /usr/lib/os-release; ls /usr/bin/yes || :`;
  const before = await run(
    "a",
    `mkdir -p /d/empty; cd /d; echo text >file; ln file hard; ln -s /nowhere link; touch $'\\xff\\n' é
    chown -h 12:34 file link empty; chmod 6751 file; chmod 0 empty; touch -d 1960-01-01 é; touch -hd 2001-01-01 link .
    echo EDITED >>/usr/lib/os-release; rm /usr/bin/yes; ${look}`,
  );
  expect(before).toMatch(/\/d\/hard f 6751 12:34 2 .*EDITED$/s);
  expect(await open({ folder }).run("a", look)).toBe(before);
  expect(await disks.measure("a")).toMatchObject({ files: 5 });
});

test("a long chain is merged, its checkpoints and forks stay right, and removal frees it all", async () => {
  const { disks, run, layers, folder } = await withDisk();
  await run("a", "touch /old /deleted; rm /usr/bin/yes");
  const since = (await disks.pin("a")).snapshot;
  await disks.create("fork", ["a"]);
  const lease = await started(disks, "a");
  await lease.sandbox.remove("/deleted");
  for (let step = 0; step < 2 * MAX_LAYERS; step++) await lease.sandbox.write(`/new${step % 2}`, String(step));
  await lease.stop();
  lease.release();
  expect(layers().length).toBeLessThanOrEqual(MAX_LAYERS + 1);
  expect(await downloaded(disks, "a", since)).toEqual(["./new0", "./new1"]);
  const look = "ls /old /deleted /usr/bin/yes; cat /new1; :";
  expect(await run("a", `set +e; ${look}`)).toBe(`/old\n${2 * MAX_LAYERS - 1}`);
  await disks.remove("a");
  expect(await run("fork", `set +e; ${look}`)).toBe("/deleted\n/old");
  await disks.remove("fork");
  await disks.close();
  expect(["layers", "uses", "disks"].flatMap((name) => readdirSync(join(folder, name)))).toEqual([]);
});

test("deleting a large file gives its storage back", async () => {
  const { run, layers } = await withDisk();
  const stored = () => layers().reduce((sum, path) => sum + statSync(path).size, 0);
  await run("a", "head -c 80M /dev/zero >/big");
  expect(stored()).toBeGreaterThan(80e6);
  await run("a", "rm /big");
  expect(stored()).toBeLessThan(1000);
});

test("a save takes in what a background process wrote after the last call", async () => {
  const { disks } = await withDisk();
  const lease = await started(disks, "a");
  await bash(lease.sandbox, "(sleep 2; echo late >/late) &>/dev/null &");
  await expect.poll(() => lease.sandbox.stat("/late")).toMatchObject({ size: 5 });
  await lease.save();
  expect(await disks.measure("a")).toEqual({ files: 1, bytes: 5 });
});

test("storage that fails is reported to the model and the run, and the next save catches up", async () => {
  const { disks, folder } = await withDisk();
  const lease = await started(disks, "a");
  await lease.sandbox.write("/first", "");
  const layers = join(folder, "layers");
  renameSync(layers, `${layers}-away`);
  writeFileSync(layers, "");
  const notes = [expect.stringContaining("could not be saved")];
  expect(await bash(lease.sandbox, "rm /first; touch /second")).toMatchObject({ exitCode: 0, notes });
  await expect(lease.sandbox.write("/third", "")).rejects.toMatchObject({ code: "EIO" });
  await expect(lease.save()).rejects.toThrow("could not be saved");
  rmSync(layers);
  renameSync(`${layers}-away`, layers);
  await lease.save();
  lease.release();
  expect(await downloaded(disks, "a")).toEqual(["./second", "./third"]);
});

test("a sparse file far over the limit is not stored, until it is deleted", async () => {
  const { disks } = await withDisk({ limits: { diskMb: 16 } });
  const { sandbox } = await started(disks, "a");
  const { notes } = await bash(sandbox, "touch /small; truncate -s 16M /sparse{1..9}");
  expect(notes).toContainEqual(expect.stringMatching(/could not be saved.*far over the disk limit/));
  expect((await bash(sandbox, "rm /sparse*")).notes).toEqual([]);
  expect(await disks.measure("a")).toEqual({ files: 1, bytes: 0 });
});

test("a missing layer is an error, never an emptier disk", async () => {
  const first = await withDisk();
  await first.run("a", "touch /file");
  await first.disks.close();
  for (const path of first.layers()) rmSync(path);
  await expect(open({ folder: first.folder }).run("a", "true")).rejects.toThrow(/layer \w+, is missing/);
});

test("on another image the files stay, and the model is told once", async () => {
  const first = await withDisk();
  await first.run("a", "echo kept >/file");
  await first.disks.close();
  const options = { folder: first.folder, image: await imageEdition(2) };
  // A container that runs no command tells nobody.
  const silent = open(options).disks;
  await (await silent.lease("a")).sandbox.stat("/file");
  await silent.close();
  const { sandbox } = await open(options).started(disks, "a");
  const notes = [expect.stringContaining("image has changed")];
  expect(await bash(sandbox, "cat /file; echo $EDITION")).toMatchObject({ stdout: "kept\n2\n", notes });
  expect((await bash(sandbox, "true")).notes).toEqual([]);
});

test("an image without bash is named as the cause", async () => {
  await loadImage(await imageArchive(undefined, "localhost/bare:1", { layers: [tarOf([{ path: "file" }])] }));
  const { run } = await withDisk({ image: "localhost/bare:1" });
  await expect(run("a", "true")).rejects.toThrow(/\nThe image needs bash/);
});
