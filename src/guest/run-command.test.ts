import { describe, expect, it } from "vitest";
import { liveSandbox } from "../../test/support/live-sandbox.ts";

const live = liveSandbox();
const { bash, output } = live;

/** How many `sleep SECONDS` are running. Each test sleeps for a number of its own. */
async function sleepers(seconds: number) {
  const { stdout } = await bash(`for f in /proc/[0-9]*/cmdline; do tr '\\0' ' ' <$f; echo; done 2>/dev/null`);
  return stdout.split("\n").filter((line) => line === `sleep ${seconds} `).length;
}

const escapees = (seconds: number) => `
  sleep ${seconds} &
  setsid sleep ${seconds} &
  (setsid env -i sleep ${seconds} >/dev/null 2>&1 </dev/null &)
  python3 -c 'import subprocess; subprocess.Popen(["sleep", "${seconds}"], start_new_session=True, env={})'
  trap '' TERM; echo started; sleep ${seconds}; true`;

describe("a command", () => {
  it("starts in / with the sandbox's variables and its own", async () => {
    const result = await bash('pwd; echo "$EXTRA $HOME"; echo bad >&2; exit 3', { env: { EXTRA: "a b" } });
    expect(result).toMatchObject({ exitCode: 3, timedOut: false, stdout: "/\na b /root\n", stderr: "bad\n" });
  });

  it("can open its streams by name", async () => {
    const result = await bash("cat /dev/stdin >/dev/stdout; echo b >/dev/stderr", { stdin: "a" });
    expect(result).toMatchObject({ exitCode: 0, stdout: "a", stderr: "b\n" });
  });

  it("gets large input whole, and need not read it", async () => {
    const stdin = "é\0".repeat(2_000_000);
    expect((await bash("wc -c", { stdin })).stdout).toBe("6000000\n");
    expect((await bash("echo ok", { stdin })).stdout).toBe("ok\n");
    expect((await bash("cat")).stdout).toBe("");
  });

  it("reports a signal, a missing program and arguments that Linux refuses", async () => {
    expect((await bash("kill -TERM $$")).exitCode).toBe(143);
    expect((await bash("", { argv: ["no-such-program"] })).exitCode).toBe(127);
    await expect(bash(`#${"x".repeat(3_000_000)}`)).rejects.toMatchObject({ code: "E2BIG" });
    await expect(bash("\0")).rejects.toMatchObject({ code: "EINVAL" });
  });

  it("is the kernel's first choice when memory runs out", async () => {
    expect(await output("cat /proc/self/oom_score_adj")).toBe("1000\n");
  });

  it("keeps its output apart from that of others running at once", async () => {
    const numbers = Array.from({ length: 20 }, (_, index) => index);
    const results = await Promise.all(numbers.map((n) => bash(`echo ${n}; sleep 0.05; echo ${n}`)));
    expect(results.map((result) => result.stdout)).toEqual(numbers.map((n) => `${n}\n${n}\n`));
  });

  it("leaves no descriptor open in the guest, and inherits none", async () => {
    const count = async () => Number(await output("ls /proc/$PPID/fd | wc -l"));
    const before = await count();
    for (let i = 0; i < 30; i++) await bash("seq 9999", { stdin: "x" });
    expect(await count()).toBeLessThan(before + 5);
    expect(await output("ls /proc/self/fd")).toBe("0\n1\n2\n3\n");
  });
});

describe("background children", () => {
  it.each([
    ["sleep 991 & echo ok", 991],
    ["setsid sleep 992 & echo ok", 992],
  ])("do not hold up `%s`, and go on running", async (code, seconds) => {
    expect(await bash(code)).toMatchObject({ exitCode: 0, timedOut: false, stdout: "ok\n" });
    await expect.poll(() => sleepers(seconds)).toBe(1);
  });

  it("can write more than a pipe holds afterwards, none of it into a later result", async () => {
    await bash("(until [ -e /tmp/go ]; do sleep 0.02; done; seq 500000 && seq 500000 >&2 && touch /tmp/wrote) &");
    const later = await bash("touch /tmp/go; until [ -e /tmp/wrote ]; do sleep 0.02; done; echo mine");
    expect(later).toMatchObject({ stdout: "mine\n", stderr: "" });
  });

  it("do not cost the end of the shell's own output", async () => {
    expect((await bash("sleep 993 & seq 200000")).stdout).toMatch(/\n200000\n$/);
  });

  it("all end at a timeout, except those of earlier commands", async () => {
    await bash("setsid sleep 994 &");
    const running = bash(escapees(995), { timeoutMs: 3000 });
    expect(await running).toMatchObject({ exitCode: 137, timedOut: true, stdout: "started\n" });
    await expect.poll(() => sleepers(995)).toBe(0);
    expect(await sleepers(994)).toBe(1);
  });

  it("all end when the command is cancelled", async () => {
    const controller = new AbortController();
    const running = bash(escapees(996), {}, controller.signal);
    await expect.poll(() => sleepers(996)).toBe(5);
    controller.abort();
    expect(await running).toMatchObject({ exitCode: 137, timedOut: false, stdout: "started\n" });
    await expect.poll(() => sleepers(996)).toBe(0);
  });

  it("are never started by a command that is cancelled at once", async () => {
    const controller = new AbortController();
    const running = bash("sleep 997", {}, controller.signal);
    controller.abort();
    expect(await running).toMatchObject({ exitCode: 137, timedOut: false });
    await bash("touch /tmp/ran", {}, controller.signal);
    await expect(live.sandbox.stat("/tmp/ran")).rejects.toMatchObject({ code: "ENOENT" });
  });
});

describe("long output", () => {
  it("keeps the head and tail of one 25 MB line, and saves all of it", async () => {
    const { stdout } = await bash("printf start; head -c 25000000 /dev/zero | tr '\\0' x; printf end");
    expect(stdout.length).toBeLessThan(10_200);
    expect(stdout).toMatch(/^startx+\n\[Output cut here: it has 25000008 bytes in all\. .*\]\nx+end$/);
    expect((await live.sandbox.stat(/saved in (\S+)\]/.exec(stdout)[1])).size).toBe(25_000_008);
  });

  it("is still returned when it cannot be saved", async () => {
    await output("rm -rf /tmp/berth-output; touch /tmp/berth-output");
    expect((await bash("seq 99999; ")).stdout).toMatch(/could not be saved[\s\S]*99999\n$/);
    await output("rm /tmp/berth-output");
  });

  it("may be binary", async () => {
    const { stdout, stderr } = await bash("head -c 99999 /dev/zero; head -c 99999 /dev/urandom >&2");
    expect([stdout, stderr]).toEqual([expect.stringContaining("99999 bytes"), expect.stringContaining("99999 bytes")]);
  });
});

describe("endless output", () => {
  // A guest of its own, since peak memory counts all that a process has ever done.
  const fresh = liveSandbox();

  it("fills neither the disk nor the guest's memory", async () => {
    const before = await fresh.guestPeakKb();
    for (let i = 0; i < 6; i++) {
      expect((await fresh.bash("yes | head -c 200000000")).stdout).toContain("The first 33554432 bytes are saved");
    }
    expect(Number(await fresh.output("du -sm /tmp/berth-output | cut -f1"))).toBeLessThanOrEqual(130);
    expect((await fresh.guestPeakKb()) - before).toBeLessThan(30_000);
  });
});

describe("the guest", () => {
  it("is not named node, and outlives `kill 0` and SIGUSR1 without opening an inspector", async () => {
    expect(await output("cat /proc/$PPID/comm")).toBe("berth-guest\n");
    const guest = await output("echo $PPID");
    await bash("kill 0");
    const sockets = await output("kill -USR1 $PPID; sleep 0.5; cat /proc/net/tcp");
    expect(sockets).not.toContain(`:${(9229).toString(16).toUpperCase()}`);
    expect(await output("echo $PPID")).toBe(guest);
  });
});
