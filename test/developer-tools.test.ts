import { expect, onTestFinished, test } from "vitest";
import { devSandbox } from "./support/dev-sandbox.ts";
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
