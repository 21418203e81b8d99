import { randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import { buffer, text } from "node:stream/consumers";
import { describe, expect, it } from "vitest";
import { liveSandbox } from "../../test/support/live-sandbox.ts";
import { tarOf } from "../../test/support/tar-archive.ts";

const live = liveSandbox();
const { output } = live;
const code = (call: Promise<unknown>) => call.then(() => "no error").catch((error) => error.code);
const unpack = (folder: string, tar: Buffer) => live.sandbox.unpack(folder, Readable.from([tar]));
/** /dev/shm is a small file system of its own, so it can be filled. */
const FILL = "cat /dev/zero >/dev/shm/filler 2>/dev/null || true";

describe("files", () => {
  it.each(["a b", "-rf", "new\nline", "日本語 😀", "%2e%2e?#", "$(id)'\"\\", "x".repeat(255)])(
    "may be named %j",
    async (name) => {
      await live.sandbox.write(`names/${name}`, name);
      expect(await text(await live.sandbox.read(`/names/${name}`))).toBe(name);
      expect(await live.sandbox.list("names", { recursive: false, limit: 9 })).toMatchObject([
        { path: `/names/${name}` },
      ]);
      await live.sandbox.remove(`names/${name}`);
      expect(await code(live.sandbox.stat(`names/${name}`))).toBe("ENOENT");
    },
  );

  it("go in and out unchanged, whole or in ranges", async () => {
    const bytes = randomBytes(20_000_000);
    await live.sandbox.write("/big", bytes);
    const read = async (range?: object) => buffer(await live.sandbox.read("/big", range));
    expect((await read()).equals(bytes)).toBe(true);
    expect(await read({ offset: 5, length: 3 })).toEqual(bytes.subarray(5, 8));
    expect([(await read({ length: 0 })).length, (await read({ offset: 3e7 })).length]).toEqual([0, 0]);
  });

  it("are closed when a download is dropped, and unread downloads block nothing", async () => {
    await output("head -c 20000000 /dev/zero >/dropped");
    const downloads = await Promise.all(Array.from({ length: 24 }, () => live.sandbox.read("/dropped")));
    const open = async () => (await output("ls -l /proc/$PPID/fd")).includes("/dropped");
    expect(await open()).toBe(true);
    for (const download of downloads) download.destroy();
    await expect.poll(open).toBe(false);
  });

  it("are refused at once when they are not regular", async () => {
    await output("mkfifo /fifo");
    for (const path of ["/fifo", "/dev/zero", "/proc/self/fd/0", "a\0b"]) {
      expect([await code(live.sandbox.read(path)), await code(live.sandbox.write(path, "x"))]).toEqual([
        "EINVAL",
        "EINVAL",
      ]);
    }
    expect(await code(live.sandbox.read("/tmp"))).toBe("EISDIR");
    expect(await code(live.sandbox.write("/tmp", Buffer.alloc(9_000_000)))).toBe("EISDIR");
  });

  it("keep their mode and their links when rewritten", async () => {
    await output("mkdir /w; cd /w; touch script; chmod 750 script; ln -s script link; ln -s later dangling");
    await live.sandbox.write("/w/link", "one");
    await live.sandbox.write("/w/dangling", "two");
    expect(await output("cd /w; stat -c %a script; cat script later; ls -A")).toBe(
      "750\nonetwodangling\nlater\nlink\nscript\n",
    );
  });

  it("keep their old content when the disk is full", async () => {
    await output(`echo old >/dev/shm/file; ${FILL}`);
    expect(await code(live.sandbox.write("/dev/shm/file", Buffer.alloc(9_000_000)))).toBe("ENOSPC");
    expect(await output("cd /dev/shm; cat file; ls -A; rm file filler")).toBe("old\nfile\nfiller\n");
  });

  it("are listed shallow first, without following links, whatever their names' bytes", async () => {
    await output("mkdir -p /l/a/deep; cd /l; touch a/deep/f $'caf\\xe9'; ln -s / root");
    const list = async (limit: number) =>
      (await live.sandbox.list("/l", { recursive: true, limit })).map((entry) => `${entry.type} ${entry.path}`);
    expect(await list(3)).toEqual(["directory /l/a", "file /l/caf\ufffd", "link /l/root"]);
    expect(await list(99)).toHaveLength(5);
  });

  it("are removed without touching what a link points to", async () => {
    await output("mkdir -p /r/full; touch /r/full/f; ln -s full /r/link");
    await live.sandbox.remove("/r/link/", { recursive: true });
    expect(await code(live.sandbox.remove("/r/full"))).toBe("ENOTEMPTY");
    expect(await code(live.sandbox.remove("/r/..", { recursive: true }))).toBe("EPERM");
    await live.sandbox.remove("/r", { recursive: true });
    expect(await code(live.sandbox.stat("/r"))).toBe("ENOENT");
  });
});

describe("archives", () => {
  it("carry modes, times, links and long names from one folder to another", async () => {
    const long = `${"d".repeat(120)}/${"é".repeat(100)}`;
    await output(`mkdir -p /from/${long} /from/shared; cd /from; seq 900000 >${long}/n; touch run open $'a\\nb'
      chmod 755 run; chmod 666 open; chmod 777 shared; ln -s /etc/passwd absolute; ln -s ../x up
      find . -exec touch -h -d @1000000000 {} +`);
    await output("tar -cf /from.tar -C /from .");
    await live.sandbox.unpack("/to/new", await live.sandbox.read("/from.tar"));
    const tree = (folder: string) =>
      output(`cd ${folder}; find . -type l -printf '%p %l\\n' -o -printf '%p %m %Ts\\n' | sort; cksum ${long}/n`);
    expect(await tree("/to/new")).toBe(await tree("/from"));
  });

  it("replace files and links, but go through a link to a folder", async () => {
    await output("mkdir -p /u/real; cd /u; echo old >file; echo safe >other; ln -s other link; ln -s real folder");
    await unpack(
      "/u",
      tarOf([
        { path: "file", content: "1", mode: 0o700 },
        { path: "link", content: "2" },
        { path: "folder/", type: "Directory", mode: 0o755 },
        { path: "folder/f", content: "3" },
        { path: "hard", type: "Link", linkpath: "file" },
      ]),
    );
    expect(await output("cd /u; cat hard link real/f other; stat -c %a file")).toBe("123safe\n700\n");
  });

  it("may be empty, or padded", async () => {
    expect(await code(unpack("/empty", tarOf([])))).toBe("no error");
    await unpack("/padded", Buffer.concat([tarOf([{ path: "f", content: "x" }]), Buffer.alloc(3_000_000)]));
    expect(await output("cat /padded/f")).toBe("x");
  });

  it.each([0, 100, 512, 2000, 4608, 4700])("are refused when cut after %i bytes", async (length) => {
    const tar = tarOf([{ path: "a", content: "x".repeat(4096) }, { path: "b" }]);
    expect(await code(unpack("/cut", tar.subarray(0, length)))).toBe("EINVAL");
  });

  it("are refused when they are not tar, or name a place outside the folder", async () => {
    expect(await code(unpack("/bad", Buffer.alloc(5_000_000, "junk")))).toBe("EINVAL");
    for (const path of ["../escaped", "/escaped"]) expect(await code(unpack("/bad", tarOf([{ path }])))).toBe("EINVAL");
    expect(await code(live.sandbox.stat("/escaped"))).toBe("ENOENT");
  });

  it("fail with the cause when the disk is full or the source breaks", async () => {
    await output(FILL);
    const tar = tarOf([{ path: "f", content: Buffer.alloc(30_000_000) }]);
    expect(await code(unpack("/dev/shm", tar))).toBe("ENOSPC");
    // With room for only a part, the one write is short and gives no error of its own.
    await output("truncate -s -4096 /dev/shm/filler");
    expect(await code(unpack("/dev/shm", tarOf([{ path: "f", content: Buffer.alloc(6000) }])))).toBe("ENOSPC");
    await output("rm /dev/shm/*");
    async function* broken() {
      yield tar.subarray(0, 3_000_000);
      throw new Error("the source broke");
    }
    await expect(live.sandbox.unpack("/broken", Readable.from(broken()))).rejects.toThrow("the source broke");
    expect(await output("ls -l /proc/$PPID/fd")).not.toMatch(/\/broken|\/dev\/shm/);
  });

  it("are streamed, in both directions", async () => {
    await output("mkdir /large; head -c 400M /dev/zero >/large/f");
    await live.sandbox.unpack("/copy", await live.sandbox.export("/large", { recursive: true }));
    expect(await output("stat -c %s /copy/f; rm -r /copy /large")).toBe(`${400 * 2 ** 20}\n`);
    expect(await live.guestPeakKb()).toBeLessThan(250_000);
  });
});
