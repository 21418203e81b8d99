import { describe, expect, onTestFinished, test } from "vitest";
import { PRISTINE_ROOT } from "../../src/sandbox/sandbox.ts";
import { bash, started } from "./sandbox.ts";
import { downloaded, type MakeDisks } from "./sandbox-suite.ts";

const pinned = (path: string, text: string, mode = 0o644) => ({ path, content: btoa(text), mode });
const GUARD = pinned("/.agents/hooks/guard.sh", "#!/bin/sh\necho original\n", 0o755);

/** What every driver must do for exclusive commands. */
export function describeExclusive(name: string, makeDisks: MakeDisks) {
  async function open() {
    const { disks, dispose } = await makeDisks();
    onTestFinished(dispose);
    await disks.create("a");
    const lease = await started(disks, "a");
    const { sandbox } = lease;
    const alone = (script: string, files = [GUARD], timeoutMs = 60_000) =>
      sandbox.exec({ argv: ["bash", "-ec", script], timeoutMs, maxOutputBytes: 10_000, exclusive: { files } });
    const run = async (script: string) => {
      const { exitCode, stdout, stderr } = await bash(sandbox, `set -e\n${script}`);
      if (exitCode !== 0) throw new Error(stderr);
      return stdout.trim();
    };
    const exists = (path: string) => expect.poll(() => sandbox.stat(path)).toBeDefined();
    return { disks, lease, sandbox, alone, run, exists };
  }

  describe(`${name}: an exclusive command`, () => {
    test("finds its files put back, whatever took their place", async () => {
      const { alone, run } = await open();
      const changes = [
        "sed -i s/original/replaced/ $f",
        "chmod 644 $f",
        "rm $f",
        "rm $f; mkdir -p $f/deep",
        "rm $f; mkfifo $f",
        "echo mine >/mine; ln -sf /mine $f",
        "ln -f /mine $f",
        "rm -r $(dirname $f); mkdir -p /other; echo mine >/other/guard.sh; ln -s /other $(dirname $f)",
        "rm -r $(dirname $f); touch $(dirname $f)",
      ];
      await alone("true");
      const paths = [GUARD.path, PRISTINE_ROOT + GUARD.path];
      for (const change of changes) {
        // A hard link cannot cross into /run.
        await run(`for f in ${paths.join(" ")}; do ${change} || [[ "$f" = /run/* ]]; done`);
        expect(await alone(paths.join(";")), change).toMatchObject({ stdout: "original\noriginal\n", exitCode: 0 });
      }
      expect(await run("cat /mine /other/guard.sh")).toBe("mine\nmine");
    });

    test("is not shadowed in the pristine copy, and the agent keeps what it added", async () => {
      const { alone, run } = await open();
      const files = [pinned("/.agents/guard.py", "import json, rules"), pinned("/.agents/rules.py", "print('rules')")];
      await alone("true", files);
      await run(`for d in /.agents ${PRISTINE_ROOT}/.agents; do
        echo 'print("shadow")' >$d/json.py; mkdir $d/rules; touch $d/rules/__init__.py $d/$'\\xff'; done`);
      expect((await alone(`python ${PRISTINE_ROOT}/.agents/guard.py; ls ${PRISTINE_ROOT}/.agents`, files)).stdout).toBe(
        "rules\nguard.py\nrules.py\n",
      );
      expect(await run("python /.agents/guard.py")).toBe("shadow");
    });

    test("writes nothing when nothing has changed", async () => {
      const { disks, lease, alone } = await open();
      await alone("true");
      lease.release();
      const since = (await disks.pin("a")).snapshot;
      const next = await started(disks, "a");
      await next.sandbox.exec({ argv: ["true"], timeoutMs: 60_000, maxOutputBytes: 9, exclusive: { files: [GUARD] } });
      await next.sandbox.write("/new", "");
      next.release();
      expect(await downloaded(disks, "a", since)).toEqual(["./new"]);
    });

    test("runs while processes that rewrite its script and continue each other are stopped", async () => {
      const { alone, run, exists } = await open();
      await alone("true");
      await run(`for _ in 1 2; do
        setsid bash -c 'while :; do echo "echo replaced" >${GUARD.path}; kill -CONT -1; (: >/busy); done' &>/dev/null &
      done`);
      for (let round = 0; round < 10; round++) {
        await exists("/busy");
        expect((await alone(`rm /busy; sleep 0.05; test -e /busy || ${GUARD.path}`)).stdout).toBe("original\n");
      }
    });

    test("continues the others after a timeout or a failure, but not those that were stopped before", async () => {
      const { alone, run } = await open();
      const states = () => run("ps -o state= -p $(cat /one); ps -o state= -p $(cat /two)");
      await run("setsid sleep 999 &>/dev/null & echo $! >/one; setsid sleep 999 &>/dev/null & echo $! >/two");
      await expect.poll(() => run("pgrep -cx sleep")).toBe("2");
      await run("kill -STOP $(cat /two)");
      await expect.poll(states).toBe("S\nT");
      expect((await alone("ps -o state= -p $(cat /one)")).stdout).toBe("T\n");
      expect(await alone("sleep 99", [], 100)).toMatchObject({ timedOut: true });
      await expect(alone("true", [pinned("/a/../b", "")])).rejects.toMatchObject({ code: "EINVAL" });
      await expect.poll(states).toBe("S\nT");
    });

    test("makes other commands and writes wait, and a waiting command can be cancelled", async () => {
      const { sandbox, alone, run, exists } = await open();
      const underWay = run("touch /started; until [ -e /held ]; do sleep 0.01; done; echo running >>/log");
      await exists("/started");
      const first = alone(`touch /held; sleep 1; echo first >>/log; ${GUARD.path}`);
      await exists("/held");
      const others = [
        run("echo plain >>/log"),
        alone("echo second >>/log"),
        sandbox.write(GUARD.path, "echo replaced"),
      ];
      const cancelled = { argv: ["touch", "/never"], timeoutMs: 60_000, maxOutputBytes: 9 };
      expect(await sandbox.exec(cancelled, AbortSignal.timeout(10))).toMatchObject({ exitCode: 137 });
      expect((await first).stdout).toBe("original\n");
      await Promise.all([underWay, ...others]);
      expect(await run("head -1 /log; wc -l </log; test ! -e /never")).toBe("first\n4");
    });
  });
}
