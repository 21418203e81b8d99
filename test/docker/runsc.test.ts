import { beforeAll, expect, onTestFinished, test } from "vitest";
import { dockerDisks, imageWithout, SMALL_IMAGE } from "../support/docker.ts";
import { startOrigin } from "../support/origin.ts";
import { bash, runOn, started } from "../support/sandbox.ts";
import { connectToEgress } from "../support/sandbox-egress.ts";
import { downloaded } from "../support/sandbox-suite.ts";

// The shared suites use `ls`, which fails under Debian 12's runsc. docs/docker.md lists what else differs.

const image = "localhost/smallest:1";

// Without its overlay, gVisor has every checkpoint look at all of the image, so this one has still fewer files.
beforeAll(() => imageWithout("/usr/local/lib /usr/lib/python*", SMALL_IMAGE, image));

async function open(limits = {}) {
  const { disks, dispose } = await dockerDisks({ image, runtime: "runsc-without-overlay", limits });
  onTestFinished(dispose);
  await disks.create("a");
  return disks;
}

test("under gVisor, files and deletions last through a fork and into a download", async () => {
  const disks = await open();
  expect(
    await runOn(disks, "a", "dmesg; echo kept >/tmp/file; mkfifo /tmp/pipe; ln -s tmp/file /link; rm /usr/bin/yes"),
  ).toMatch(/gVisor/);
  await disks.create("b", ["a"]);
  await disks.remove("a");
  expect(await runOn(disks, "b", "cat /link; test -p /tmp/pipe; test ! -e /usr/bin/yes")).toBe("kept");
  expect(await downloaded(disks, "b")).toEqual(["./link -> tmp/file", "./tmp/file"]);
});

test("under gVisor, the proxy is the way out, exclusive commands run alone, and a timeout ends a command", async () => {
  const origin = await startOrigin(["site.test", "other.test"], (request, response) =>
    response.end(request.headers["x-key"]),
  );
  onTestFinished(origin.close);
  const lease = await started(await open(), "a");
  const allowlist = [{ domain: "site.test", transform: { "x-key": "added" } }];
  onTestFinished(await connectToEgress(lease, origin.hosts, { allowlist }));
  const requests = "curl -sS https://site.test; curl -sS --noproxy '*' https://site.test; curl -fsS https://other.test";
  expect(await bash(lease.sandbox, requests)).toMatchObject({
    stdout: "addedadded",
    stderr: expect.stringContaining("403"),
  });

  await bash(lease.sandbox, "echo replaced >/guard; sleep 999 &>/dev/null & echo $! >/pid");
  const exclusive = { files: [{ path: "/guard", content: btoa("original\n"), mode: 0o644 }] };
  const argv = ["bash", "-c", "cat /guard; cut -d' ' -f3 /proc/$(</pid)/stat"];
  const alone = await lease.sandbox.exec({ argv, timeoutMs: 60_000, maxOutputBytes: 100, exclusive });
  expect(alone.stdout).toBe("original\nT\n");
  expect((await bash(lease.sandbox, "sleep 999", 300)).timedOut).toBe(true);
});

test("under gVisor, the memory limit restarts the sandbox, with its files", async () => {
  const lease = await started(await open({ memoryMb: 400 }), "a");
  const { sandbox } = lease;
  await sandbox.write("/file", "kept");
  await lease.checkpoint();
  await expect(bash(sandbox, "node -e 'Buffer.alloc(8e8, 1)'", 200_000)).rejects.toThrow(/restarted/);
  expect((await bash(sandbox, "cat /file")).stdout).toBe("kept");
});
