import { createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { devSandbox } from "./support/dev-sandbox.ts";
import { listen } from "./support/egress.ts";
import { startPackageIndex } from "./support/package-index.ts";

test("git commits as the agent, unless the user's or the repository's config names somebody", async () => {
  const { run } = await devSandbox();
  const script = `commit() { git commit -q --allow-empty -m x; git log -1 --format='%an <%ae>'; }
    git init -q; commit
    git config --global user.name User; commit
    git config user.email repo@example.test; commit
    rm /etc/gitconfig ~/.gitconfig; git config --unset user.email; commit`;
  expect((await run(script)).split("\n")).toEqual([
    "Berth agent <agent@berth.invalid>",
    "User <agent@berth.invalid>",
    "User <repo@example.test>",
    "root <agent@berth.invalid>",
  ]);
});

test("pip installs as typed, and says nothing about root", async () => {
  const index = await startPackageIndex(["pypi.org"]);
  onTestFinished(index.close);
  index.addWheel("tiny", { "tiny.py": "print('installed')" });
  const { run } = await devSandbox(index.hosts);
  expect(await run("pip install -q tiny 2>&1; python -m tiny")).toBe("installed");
});

test("a client that knows no proxy reaches each allowed internal host's own port, as a CONNECT would", async () => {
  const greeter = (name: string) => listen(createServer((socket) => socket.write(`${name} `) && socket.pipe(socket)));
  const [db, cache] = [await greeter("db"), await greeter("cache")];
  const hosts = [`db.corp.test=127.0.0.1:${db}`, `cache.corp.test=127.0.0.1:${cache}`];
  const { run, decisions } = await devSandbox(
    [...hosts, `other.corp.test=127.0.0.1:${db}`, `narrow.corp.test=127.0.0.1:${db}`],
    [{ domain: "db.corp.test" }, { domain: "cache.corp.test" }, { domain: "narrow.corp.test", methods: ["GET"] }],
  );
  const script = `python -c "import socket; socket.create_server(('', 5432))"
    ask() { (exec 3<>/dev/tcp/$1/$2; echo 'ping!' >&3; head -1 <&3) 2>/dev/null || echo refused; }
    ask DB.corp.test 5432; ask cache.corp.test 5432; ask db.corp.test ${db}; ask other.corp.test 5432
    ask narrow.corp.test 5432`;
  expect(await run(script)).toBe("db ping!\ncache ping!\ndb ping!\nrefused\nHTTP/1.1 400 Bad Request");
  expect(decisions).toEqual([
    { host: "db.corp.test", port: 5432, allowed: true },
    { host: "cache.corp.test", port: 5432, allowed: true },
    { host: "db.corp.test", port: db, allowed: true },
  ]);
});
