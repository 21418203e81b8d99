import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

/** Postgres refuses to run as root. */
const USER = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : {};
const DEBIAN = "/usr/lib/postgresql";

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** A real server of its own, on loopback. Its programs come from Debian's layout, or else from the PATH. */
export async function startPostgres() {
  const folder = mkdtempSync(join(tmpdir(), "berth-postgres-"));
  if (USER.uid) chownSync(folder, USER.uid, USER.gid);
  const bin = existsSync(DEBIAN) ? join(DEBIAN, readdirSync(DEBIAN).sort().at(-1), "bin") : "";
  const run = (program, ...args) =>
    promisify(execFile)(join(bin, program), args, { ...USER, cwd: folder, env: { PATH: process.env.PATH } });
  const port = await freePort();
  const options = `-p ${port} -k ${folder} -c listen_addresses=127.0.0.1 -c max_connections=200 -c fsync=off`;
  const control = (...args) => run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", ...args);
  // Most servers sort text by a language's rules, and not by its bytes as SQLite does.
  const locale = ["--encoding=UTF8", "--locale-provider=icu", "--icu-locale=en-US"];
  await run("initdb", "-D", "data", "-U", "berth", "--auth=trust", "--no-sync", ...locale);
  await control("start");
  const urlOf = (name) => `postgres://berth@127.0.0.1:${port}/${name}`;
  return {
    port,
    url: urlOf("postgres"),
    /** The URL of a new, empty database. */
    async database() {
      const name = `test_${randomBytes(6).toString("hex")}`;
      await run("createdb", "-h", "127.0.0.1", "-p", `${port}`, "-U", "berth", name);
      return urlOf(name);
    },
    /** Only recent versions of psql know the lines that are left out. */
    dump: async (url) => (await run("pg_dump", "--no-owner", url)).stdout.replace(/^\\(un)?restrict .*\n/gm, ""),
    async restore(url, dump) {
      const running = run("psql", "--quiet", "--set=ON_ERROR_STOP=1", url);
      running.child.stdin.end(dump);
      await running;
    },
    /** "immediate" is a crash. */
    restart: (mode = "immediate") => control("-m", mode, "restart"),
    async whileDown(work) {
      await control("-m", "immediate", "stop");
      await work().finally(() => control("start"));
    },
    async close() {
      await control("-m", "immediate", "stop");
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
