import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { type Duplex, pipeline, Readable } from "node:stream";
import { describe, expect, onTestFinished, test } from "vitest";
import type { Lease } from "../../src/disks/disks.ts";
import { MAX_CONNECTIONS } from "../../src/sandbox/client/guest-network.ts";
import type { SandboxNetwork } from "../../src/sandbox/sandbox.ts";
import { bash, started } from "./sandbox.ts";
import { downloaded, type MakeDisks } from "./sandbox-suite.ts";

const PRELUDE = `import hashlib, os, socket, struct, sys, time
def dial(port=80): return socket.create_connection(("127.0.0.2", port))
def rest(s):
    try: return s.makefile("rb").read()
    except ConnectionResetError: return b"reset"
`;
const HELLO = "try: print(rest(dial()).decode())\nexcept ConnectionError: print('reset')";

const endless = () =>
  new Readable({
    read() {
      this.push(Buffer.alloc(65_536));
    },
  });
const greet: SandboxNetwork["accept"] = (connection, listener) => void connection.resume().end(listener);

async function output({ sandbox }: Lease, script: string) {
  const { exitCode, stdout, stderr } = await bash(sandbox, `set -e\n${script}`, 220_000);
  if (exitCode !== 0) throw new Error(`The script ended with status ${exitCode}: ${stderr}`);
  return stdout.trim();
}
const python = (lease: Lease, code: string, after = "") =>
  output(lease, `python - <<'END' ${after}\n${PRELUDE}${code}\nEND`);
const inBackground = (lease: Lease, code: string) => python(lease, code, "&>/log &");

/** How every driver must carry connections, with plain streams in the proxy's place. */
export function describeNetwork(name: string, makeDisks: MakeDisks) {
  async function open(accept = greet, more: Partial<SandboxNetwork> = {}) {
    const { disks, dispose } = await makeDisks();
    onTestFinished(dispose);
    await disks.create("a");
    const connected = async (nextAccept = accept) => {
      const lease = await started(disks, "a");
      lease.connect({ variables: {}, certificates: async () => "OUR CERTIFICATE", accept: nextAccept, ...more });
      return lease;
    };
    return { disks, connected, lease: await connected() };
  }

  describe(`${name}: network`, () => {
    test("has three listeners, and leaves the same ports of 127.0.0.1 to the agent", async () => {
      const { lease } = await open();
      const code = `for port in 80, 443, int(os.environ["https_proxy"].split(":")[2]):
        socket.create_server(("127.0.0.1", port)); print(rest(dial(port)).decode())`;
      expect(await python(lease, code)).toBe("http\nhttps\nproxy");
    });

    test("answers A queries alone, over UDP and TCP, and outlives packets that are no queries", async () => {
      const { lease } = await open();
      await python(
        lease,
        `for junk in b"", b"x", b"\\xff" * 99, b"\\0\\1\\0\\0\\0\\1" + bytes(6) + b"\\xc0\\x0c":
        socket.socket(type=socket.SOCK_DGRAM).sendto(junk, ("127.0.0.2", 53))
        dial(53).sendall(struct.pack(">H", len(junk)) + junk)`,
      );
      const lookUp = `python -c "import socket; print({a[4][0] for a in socket.getaddrinfo('Any.test', 80)})"`;
      expect(await output(lease, `${lookUp}; RES_OPTIONS=use-vc ${lookUp}`)).toBe("{'127.0.0.2'}\n{'127.0.0.2'}");
      const text = `node -e 'dns.resolveTxt("any.test", (error) => console.log(error.code))'`;
      expect(await output(lease, text)).toBe("ENODATA");
    });

    test("sets its variables below the network's, and those below the command's", async () => {
      const { lease } = await open(greet, { variables: { NO_PROXY: "network", A: "network", B: "network" } });
      const argv = ["printenv", "HTTP_PROXY", "NO_PROXY", "A", "B"];
      const { stdout } = await lease.sandbox.exec({
        argv,
        env: { B: "command" },
        timeoutMs: 60_000,
        maxOutputBytes: 99,
      });
      expect(stdout).toBe("http://127.0.0.2:63128\nnetwork\nnetwork\ncommand\n");
    });

    test("keeps certificates out of the download, and puts them back for each lease", async () => {
      const { disks, connected, lease } = await open();
      const check = `tail -qn1 $SSL_CERT_FILE $NODE_EXTRA_CA_CERTS; (($(grep -c BEGIN $SSL_CERT_FILE) > 50))`;
      await output(lease, `${check}; d=$(dirname $SSL_CERT_FILE); rm -r $d; ln -s /workspace $d; touch /mine`);
      lease.release();
      const next = await connected();
      expect(await output(next, check)).toBe("OUR CERTIFICATEOUR CERTIFICATE");
      await output(next, "rm $SSL_CERT_FILE; cat /dev/zero >/run/full || true");
      next.release();
      const last = await connected();
      expect(await python(last, HELLO)).toBe("http");
      last.release();
      expect(await downloaded(disks, "a")).toEqual(["./mine"]);
    });

    test("says why when the certificates fail, and asks again", async () => {
      let broken = true;
      const { lease } = await open(greet, {
        certificates: async () => (broken ? Promise.reject(new Error("no key")) : ""),
      });
      await expect(output(lease, "true")).rejects.toThrow("no key");
      broken = false;
      expect(await python(lease, HELLO)).toBe("http");
    });

    test("survives a restart of the guest", async () => {
      const { lease } = await open();
      await expect(output(lease, "kill -KILL $PPID; sleep 99")).rejects.toMatchObject({ code: "GUEST_LOST" });
      expect(await python(lease, HELLO)).toBe("http");
    });

    test("lasts as long as the lease, and a lease without one has none", async () => {
      const held: Duplex[] = [];
      const { disks, connected, lease } = await open((connection) => held.push(connection));
      await inBackground(lease, `print(rest(dial()).decode())\n${HELLO}`);
      await expect.poll(() => held.length).toBe(1);
      lease.release();
      expect(held[0].destroyed).toBe(true);
      const offline = await started(disks, "a");
      await expect.poll(() => output(offline, "cat /log")).toBe("reset\nreset");
      expect(await python(offline, `print(os.getenv("https_proxy"))\n${HELLO}`)).toBe("None\nreset");
      offline.release();
      expect(await python(await connected(greet), HELLO)).toBe("http");
      expect(held).toHaveLength(1);
    });

    test("passes a half-close in either direction, and every byte", async () => {
      const sent = randomBytes(5_000_000);
      let upload = "";
      const { lease } = await open((connection, listener) => {
        if (listener === "http") return void connection.pipe(createHash("md5").setEncoding("hex")).pipe(connection);
        connection.end(sent).on("data", (chunk) => (upload += chunk));
      });
      const code = `s = dial(443); data = rest(s); time.sleep(0.1); s.sendall(b"still open"); s.close()
s = dial(); s.sendall(data); s.shutdown(socket.SHUT_WR); print(rest(s).decode())`;
      expect(await python(lease, code)).toBe(createHash("md5").update(sent).digest("hex"));
      await expect.poll(() => upload).toBe("still open");
    });

    test("delivers what was sent before a close, and tells a reset from it on both sides", async () => {
      let failure: Promise<unknown> | undefined;
      const { lease } = await open((connection, listener) => {
        if (listener === "http") connection.end(Buffer.alloc(3_000_000), () => connection.destroy());
        else if (listener === "https") connection.write("half", () => connection.destroy(new Error("upstream failed")));
        else {
          failure = once(connection.resume(), "end").catch((error) => error.code);
          connection.write("x");
        }
      });
      const code = `s = dial(); time.sleep(0.2); print(len(rest(s)), rest(dial(443)))
s = dial(63128); s.recv(1); s.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)); s.close()`;
      expect(await python(lease, code)).toBe("3000000 b'reset'");
      expect(await failure).toBe("ECONNRESET");
    });

    test("stalled connections, in either direction, hold up nothing else and buffer little", async () => {
      const stalled: Duplex[] = [];
      let offered = 0;
      const { lease } = await open((connection, listener) => {
        if (listener === "http") return greet(connection, listener);
        stalled.push(connection);
        pipeline(
          endless().on("data", (chunk) => (offered += chunk.length)),
          connection,
          () => {},
        );
      });
      const code = `sockets = [dial(443) for _ in range(${MAX_CONNECTIONS - 1})]
for s in sockets: s.setblocking(False); s.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 65536)
quiet = 0
while quiet < 10:
    quiet += 1; time.sleep(0.05)
    for s in sockets:
        try: s.send(bytes(1 << 20)); quiet = 0
        except BlockingIOError: pass
print("stalled", flush=True); time.sleep(999)`;
      await inBackground(lease, code);
      await expect.poll(() => output(lease, "cat /log"), { timeout: 100_000 }).toBe("stalled");
      expect(await python(lease, HELLO)).toBe("http");
      // Most of it is in the kernel's socket buffers.
      expect(offered / stalled.length).toBeLessThan(16_000_000);
      await output(lease, "pkill python");
      await expect.poll(() => stalled.filter((connection) => !connection.destroyed).length).toBe(0);
    });

    test("single bytes that wait beside a busy upload hold little of the server's memory", async () => {
      const held: Duplex[] = [];
      const { lease } = await open((connection, listener) =>
        listener === "http" ? held.push(connection) : connection.resume(),
      );
      const code = `slow, busy = dial(), dial(443); slow.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
slow.sendall(bytes(100_000))
for n in range(2000): slow.send(bytes([n % 256])); busy.sendall(bytes(60_000)); time.sleep(0.0005)`;
      await python(lease, code);
      const chunks: Buffer[] = [];
      await once(
        held[0].on("data", (chunk) => chunks.push(chunk)),
        "end",
      );
      expect([...Buffer.concat(chunks).subarray(100_000)]).toEqual(Array.from({ length: 2000 }, (_, n) => n % 256));
      const memory = [...new Set(chunks.map(({ buffer }) => buffer))].reduce(
        (sum, { byteLength }) => sum + byteLength,
        0,
      );
      expect(memory).toBeLessThan(1_000_000);
    });

    test("connections over the cap wait for a place", async () => {
      const held: Duplex[] = [];
      const { lease } = await open((connection) => held.push(connection));
      await inBackground(
        lease,
        `all = [dial() for _ in range(${MAX_CONNECTIONS + 5})]; print("in", flush=True); time.sleep(999)`,
      );
      await expect.poll(() => output(lease, "cat /log")).toBe("in");
      await expect.poll(() => held.length).toBe(MAX_CONNECTIONS);
      held[0].destroy();
      await expect.poll(() => held.length).toBe(MAX_CONNECTIONS + 1);
      await output(lease, "true");
      expect(held).toHaveLength(MAX_CONNECTIONS + 1);
    });

    test("thousands of connections that either side cuts short do not end the guest", async () => {
      const { lease } = await open((connection, listener) => {
        if (listener === "http") connection.destroy(new Error("refused"));
        else pipeline(endless(), connection, () => {});
      });
      const code = `for _ in range(3000):
    try: rest(dial())
    except ConnectionError: pass
for _ in range(1500): s = dial(443); s.recv(1); s.close()
print("done")`;
      expect(await python(lease, code)).toBe("done");
    });
  });
}
