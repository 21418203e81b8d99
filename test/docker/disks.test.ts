import { readdirSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { dockerDisks, imageEdition, loadImage } from "../support/docker.ts";
import { imageArchive } from "../support/images.ts";
import { bash, runOn, started } from "../support/sandbox.ts";
import { downloaded } from "../support/sandbox-suite.ts";
import { tarOf } from "../support/tar-archive.ts";

async function open(options = {}) {
  const made = await dockerDisks(options);
  onTestFinished(made.dispose);
  if (!options.home) await made.disks.create("a");
  const folder = join(made.home, "snapshots");
  const blobs = () =>
    readdirSync(folder, { recursive: true })
      .map((name) => join(folder, name))
      .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile());
  return { ...made, blobs, run: (disk: string, script: string) => runOn(made.disks, disk, script) };
}

test("owners, modes, times, links, odd names and edits to the image reach a process that asks for the disk", async () => {
  const { run, home, disks } = await open();
  const look = `find /d -printf '%p %y %m %U:%G %n %l %Ts\\n' | sort | cat -v; cat /d/hard; tail -1 /usr/lib/os-release; ls /usr/bin/yes || :`;
  const before = await run(
    "a",
    `mkdir -p /d/empty; cd /d; echo text >file; ln file hard; ln -s /nowhere link; touch $'\\xff\\n' é
    chown -h 12:34 file link empty; chmod 6751 file; chmod 0 empty; touch -d 1960-01-01 é; touch -hd 2001-01-01 link .
    echo EDITED >>/usr/lib/os-release; rm /usr/bin/yes; ${look}`,
  );
  expect(before).toMatch(/\/d\/hard f 6751 12:34 2 .*EDITED$/s);
  expect(await (await open({ home })).run("a", look)).toBe(before);
  expect(await disks.measure("a")).toMatchObject({ files: 5 });
});

test("after many checkpoints a pin and a fork are still right, and deleting gives all the storage back", async () => {
  const { disks, run, blobs, db } = await open();
  await run("a", "touch /old /deleted; rm /usr/bin/yes");
  const since = await disks.pin("a");
  await disks.create("fork", ["a"]);
  await run("a", "head -c 3M /dev/urandom >/big");
  expect(blobs()).toHaveLength(3);
  await run("a", "rm /big /deleted");
  await expect.poll(blobs).toEqual([]);
  const lease = await started(disks, "a");
  for (let step = 0; step < 32; step++) {
    await lease.sandbox.write(`/new${step % 2}`, String(step));
    await lease.checkpoint();
  }
  await lease.stop();
  await lease.release();
  expect(await downloaded(disks, "a", since.snapshot)).toEqual(["./new0", "./new1"]);
  const look = "set +e; ls /old /deleted /usr/bin/yes; cat /new1; :";
  expect(await run("a", look)).toBe("/old\n31");
  await Promise.all([since.release(), disks.remove("a")]);
  expect(await run("fork", look)).toBe("/deleted\n/old");
  await disks.remove("fork");
  await expect.poll(() => db.selectFrom("objects").select("id").execute()).toEqual([]);
});

test("a checkpoint takes in what a background process wrote after the last call", async () => {
  const { disks } = await open();
  const lease = await started(disks, "a");
  await bash(lease.sandbox, "(sleep 1; echo late >/late) &>/dev/null &");
  await lease.checkpoint();
  await expect.poll(() => lease.sandbox.stat("/late")).toMatchObject({ size: 5 });
  await lease.checkpoint();
  expect(await disks.measure("a")).toEqual({ files: 1, bytes: 5 });
});

test("storage that fails is reported, and the next checkpoint catches up", async () => {
  const { disks, home } = await open();
  const lease = await started(disks, "a");
  await bash(lease.sandbox, "head -c 100k /dev/urandom >/first");
  await lease.checkpoint();
  const objects = join(home, "snapshots/objects");
  renameSync(objects, `${objects}-away`);
  writeFileSync(objects, "");
  await bash(lease.sandbox, "rm /first; head -c 100k /dev/urandom >/second");
  await expect(lease.checkpoint()).rejects.toThrow("snapshots/objects");
  await lease.sandbox.write("/third", "");
  rmSync(objects);
  renameSync(`${objects}-away`, objects);
  await lease.checkpoint();
  await lease.release();
  expect(await downloaded(disks, "a")).toEqual(["./second", "./third"]);
});

test("missing content is an error, never an emptier disk", async () => {
  const first = await open();
  await first.run("a", "head -c 100k /dev/urandom >/file");
  await first.close();
  for (const path of first.blobs()) rmSync(path);
  await expect((await open({ home: first.home })).run("a", "true")).rejects.toThrow(/object \w+, is missing/);
});

test("on another image the files stay, and the model is told once", async () => {
  const first = await open();
  await first.run("a", "echo kept >/file");
  await first.close();
  const options = { home: first.home, image: await imageEdition(2) };
  // A container that runs no command tells nobody.
  const silent = await open(options);
  await (await started(silent.disks, "a")).sandbox.stat("/file");
  await silent.close();
  const { sandbox } = await started((await open(options)).disks, "a");
  const notes = [expect.stringContaining("image has changed")];
  expect(await bash(sandbox, "cat /file; echo $EDITION")).toMatchObject({ stdout: "kept\n2\n", notes });
  expect((await bash(sandbox, "true")).notes).toEqual([]);
});

test("an edit and a pipe in a volume of the image come back", async () => {
  const { run, disks } = await open({ image: await imageEdition(4, "VOLUME /usr/share/base-files") });
  const volume = "cd /usr/share/base-files";
  await run("a", `${volume}; echo edited >>motd`);
  expect(await downloaded(disks, "a")).toEqual(["./usr/share/base-files/motd"]);
  await run("a", `${volume}; mkfifo $'pi\\xffpe'`);
  await disks.create("b", ["a"]);
  expect(await run("b", `${volume}; tail -1 motd; stat -c %F pi*`)).toBe("edited\nfifo");
});

test("an image without bash is named as the cause", async () => {
  await loadImage(await imageArchive(undefined, "localhost/bare:1", { layers: [tarOf([{ path: "file" }])] }));
  const { run } = await open({ image: "localhost/bare:1" });
  await expect(run("a", "true")).rejects.toThrow(/\nThe image needs bash/);
});
