import { createHash } from "node:crypto";
import { copyFile, cp, mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

const OUT = "dist/console";
const STAMP = `${OUT}/sources.sha256`;

async function hashOfSources() {
  const entries = await readdir("console", { recursive: true, withFileTypes: true });
  const files = entries.filter((entry) => entry.isFile()).map(({ parentPath, name }) => join(parentPath, name));
  const hash = createHash("sha256");
  for (const file of ["package-lock.json", ...files.sort()]) hash.update(file).update(await readFile(file));
  return hash.digest("hex");
}

/** Does nothing if the sources have not changed. It builds elsewhere first, so a failure leaves the last build whole. */
export async function buildConsole() {
  const hash = await hashOfSources();
  if (hash === (await readFile(STAMP, "utf8").catch(() => ""))) return;

  const draft = await mkdtemp(join(tmpdir(), "berth-console-"));
  try {
    // Tests set it to "test", which would bundle React's slow build for development.
    process.env.NODE_ENV = "production";
    const build = { outDir: draft, emptyOutDir: true, license: { fileName: "licenses.md" } };
    await (await import("vite")).build({ root: "console", build });
    await cp(`${draft}/assets`, `${OUT}/assets`, { recursive: true });
    for (const name of ["index.html", "licenses.md"]) await copyFile(`${draft}/${name}`, `${OUT}/${name}`);
    const current = await readdir(`${draft}/assets`);
    for (const name of await readdir(`${OUT}/assets`)) {
      if (!current.includes(name)) await rm(`${OUT}/assets/${name}`, { force: true });
    }
    await writeFile(STAMP, hash);
  } finally {
    await rm(draft, { recursive: true });
  }
}
