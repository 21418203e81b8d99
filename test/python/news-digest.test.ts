import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { packagePath } from "../../src/settings/package-path.ts";
import { berth, modelVariables } from "../support/cli.ts";
import { dataFolder } from "../support/data-folder.ts";
import { fileTree } from "../support/file-tree.ts";
import { mockCompatibleServer } from "../support/mock-provider.ts";
import { startOrigin, testAuthority } from "../support/origin.ts";

const EXAMPLE = packagePath("examples/news-digest");
/** The sandbox runs the host's Python, so wheels must fit that one. */
const PYTHON = "/usr/bin/python3";
const INDEX_HOSTS = ["pypi.org", "files.pythonhosted.org"];

const STORIES = {
  "/tram": { section: "Transport", headline: "Łódź opens a tram line", text: "It cost €40m — “on time”, they say." },
  "/ferry": { section: "Transport", headline: "Ferries return to Αθήνα", text: "Київ and Hà Nội sent guests." },
  "/comet": { section: "Science", headline: "A comet is seen from 東京", text: "It will be back in 80 years." },
};

function newsSite({ url }, response) {
  const story = STORIES[url];
  const links = Object.entries(STORIES).map(([path, { headline }]) => `<h2><a href="${path}">${headline}</a></h2>`);
  const html = story
    ? `<title>${story.headline}</title><nav>Menu</nav><article><p>${story.section}: ${story.text}</p></article>`
    : `<title>Today</title><main>${links.join("<p>Read what happened, in our report from this morning.</p>")}</main>`;
  response.writeHead(200, { "content-type": "text/html; charset=utf-8" }).end(`<!doctype html>${html}`);
}

const packageIndex =
  (folder) =>
  ({ url }, response) => {
    const [, kind, name] = url.split("/");
    if (kind !== "simple") return response.end(readFileSync(join(folder, name)));
    const links = readdirSync(folder)
      .filter((file) => file.toLowerCase().startsWith(`${name.replaceAll("-", "_")}-`))
      .map((file) => `<a href="https://${INDEX_HOSTS[1]}/packages/${file}">${file}</a>`);
    response.writeHead(200, { "content-type": "text/html" }).end(`<!doctype html>${links.join("")}`);
  };

/** Takes every URL, fact and command from the tools' results, so the PDF shows what really came through. */
function scriptedReader({ messages }) {
  const results = messages.filter(({ role }) => role === "tool").map(({ content }) => content);
  const [sources, frontPages, articles, skill] = results;
  const call = (name, args) => ({ calls: [{ name, arguments: args }] });
  const turns = [
    () => call("read_file", { path: "/workspace/sources.txt" }),
    () => call("url_context", { urls: sources.match(/^https:.*/gm) }),
    () => call("url_context", { urls: frontPages.match(/(?<=\]\()https:[^)]+/g) }),
    () => call("use_skill", { name: "pdf-report" }),
    () => call("write_file", { path: "/workspace/digest.json", content: JSON.stringify(digestOf(articles)) }),
    () => call("code_execution", { code: /```bash\n(.*?)```/s.exec(skill)[1] }),
    () => ({ text: results.at(-1) }),
  ];
  return turns[results.length]();
}

function digestOf(articles) {
  const themes = {};
  for (const [, url, headline, name, summary] of articles.matchAll(/^\[(.+)\]\n# (.+)\n\n(\w+): (.+)/gm)) {
    themes[name] ??= {};
    themes[name][headline] ??= { headline, summary, sources: [] };
    themes[name][headline].sources.push(url);
  }
  return {
    title: "News digest",
    date: "2 March 2026",
    themes: Object.entries(themes).map(([name, stories]) => ({ name, stories: Object.values(stories) })),
  };
}

test("with a scripted model, the example reads a loopback site, installs fpdf2 through the proxy and makes a PDF", async () => {
  const folder = fileTree({ "authority.pem": (await testAuthority()).certificate });
  const pip = (...args) => execFileSync(PYTHON, ["-m", "pip", "--quiet", ...args], { cwd: folder, stdio: "inherit" });
  pip("download", "--only-binary=:all:", "--dest=wheels", "-r", join(EXAMPLE, "skills/pdf-report/requirements.txt"));
  pip("install", "--target=reader", "pypdf");

  // Every host that the example allows is mapped to loopback, so nothing can leave this machine.
  const { allowlist } = parse(readFileSync(join(EXAMPLE, "agent.yaml"), "utf8")).environment.network;
  const newsHosts = allowlist.map(({ domain }) => domain).filter((host) => !INDEX_HOSTS.includes(host));
  const news = await startOrigin(newsHosts, newsSite);
  const index = await startOrigin(INDEX_HOSTS, packageIndex(join(folder, "wheels")));
  const model = await mockCompatibleServer(scriptedReader);
  const data = dataFolder();
  onTestFinished(() => Promise.all([news.close(), index.close(), model.close(), data.remove()]));

  const run = await berth(["run", EXAMPLE, "Make today's digest.", "--out", "out"], {
    cwd: folder,
    env: {
      ...modelVariables(model),
      BERTH_DATA_DIR: data.path,
      BERTH_EGRESS_HOSTS: [...news.hosts, ...index.hosts].join(","),
      NODE_EXTRA_CA_CERTS: join(folder, "authority.pem"),
    },
  });
  expect(run, run.stderr).toMatchObject({ code: 0, stdout: expect.stringContaining("Themes: 2, stories: 3") });
  expect(run.stdout).toContain("No font has these characters, so each is shown as '?': '京東'");
  expect(index.requests.map(({ url }) => url)).toContainEqual(expect.stringMatching(/^\/packages\/fpdf2-/));

  const extract = "import pypdf; print(pypdf.PdfReader('../out/workspace/digest.pdf').pages[0].extract_text())";
  const text = execFileSync(PYTHON, ["-X", "utf8", "-c", extract], { cwd: join(folder, "reader"), encoding: "utf8" });
  const lines = (path) => [
    STORIES[path].headline.replace("東京", "??"),
    STORIES[path].text,
    ...newsHosts.map((host) => `https://${host}${path}`),
  ];
  expect(text.trim().split("\n")).toEqual([
    ...["News digest", "2 March 2026"],
    ...["Transport", ...lines("/tram"), ...lines("/ferry")],
    ...["Science", ...lines("/comet")],
    "1",
  ]);
});
