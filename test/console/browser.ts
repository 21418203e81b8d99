import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

/** A refusal by the server, and a header that plain HTTP cannot use. */
const EXPECTED = /^(Failed to load resource|The Cross-Origin-Opener-Policy header has been ignored)/;

function chromiumPath() {
  try {
    return execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  } catch {
    throw new Error("There is no chromium on the PATH. On Debian: apt-get install chromium");
  }
}

/** No name resolves but `*.test`, and that to loopback, so even a page that leaked could reach no other host. */
export function launchBrowser() {
  return chromium.launch({
    executablePath: chromiumPath(),
    args: [
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
      "--disable-quic",
      "--disable-gpu",
      "--no-first-run",
      "--no-proxy-server",
      "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  });
}

/** A new browser profile. `problems` gathers uncaught errors and whatever the page's policy refused. */
export async function newPage(browser, options = {}) {
  const context = await browser.newContext({
    viewport: { width: 1280, height: 860 },
    reducedMotion: "reduce",
    ...options,
  });
  context.setDefaultTimeout(30_000);
  const page = await context.newPage();
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => {
    if (message.type() === "error" && !EXPECTED.test(message.text())) problems.push(message.text());
  });
  return Object.assign(page, { problems });
}

export async function signInLink(server, project = "default") {
  return `${server.url}/#token=${await server.runtime.sessions.createLink({ project, key_hash: null })}`;
}

export async function signedInPage(browser, server, { project, ...options } = {}) {
  const page = await newPage(browser, { baseURL: server.url, ...options });
  await page.goto(await signInLink(server, project));
  await page.getByRole("heading", { name: "Runs", exact: true }).waitFor();
  return page;
}
