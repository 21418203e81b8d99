import fc from "fast-check";
import { expect, test } from "vitest";
import { repositoryWith } from "../support/repository.ts";

const SEED = Number(process.env.SEED ?? 1);
const NAMES = ["a", "b", "d", "d/a", "d/d", "d/d/a", "sp ace", "new\\nline", "é", "-x", 'q"\\\\', "x.log", "d/x.log"];
const path = fc.constantFrom(...NAMES).map((name) => `$'./${name}'`);
const line = (template, ...parts) => fc.tuple(...parts).map((values) => `(${template(...values)}) 2>/dev/null`);
const action = fc.oneof(
  {
    weight: 4,
    arbitrary: line(
      (to, text) => `mkdir -p "$(dirname ${to})"; printf '${text}' >>${to}`,
      path,
      fc.constantFrom("a\\n", "b", "c\\r\\n", "\\xe9\\n", ""),
    ),
  },
  line(
    (to, size) => `head -c ${size} /dev/urandom >${to}; printf '\\0' 1<>${to}`,
    path,
    fc.constantFrom(1, 51, 5000, 1_200_000),
  ),
  line((to) => `sed -i 1d ${to}`, path),
  line((to) => `rm -rf ${to}`, path),
  line((from, to) => `[ -z "$(find ${from} -type l)" ] && mv -T ${from} ${to}`, path, path),
  line((mode, to) => `[ ! -L ${to} -a -f ${to} ] && chmod ${mode} ${to}`, fc.constantFrom("+x", "-x"), path),
  line((target, to) => `rm -rf ${to}; ln -s ${target} ${to}`, fc.constantFrom("target", "nowhere"), path),
  fc.constant("(git add -A; git -c user.name=t -c user.email=t@test commit -qm step) >/dev/null"),
);

/** The tree that git would commit, which covers names, contents, modes and links. */
const TREE = "export GIT_INDEX_FILE=$(mktemp -u); git add -A; git write-tree; rm -f $GIT_INDEX_FILE";

test("after random changes, --apply, the patch and the branch each give the sandbox's tree", async () => {
  const app = await repositoryWith({ ".gitignore": "*.log", a: "1\n", "d/a": "2\n", target: "3\n" });
  const rounds = fc.sample(fc.array(action, { minLength: 8, maxLength: 16 }), { seed: SEED, numRuns: 10 });
  const trees = new Set();
  for (const [round, actions] of rounds.entries()) {
    app.sh(
      "git add -A; git -c user.name=t -c user.email=t@test commit -q --allow-empty -m round; rm -rf ../copy; cp -a . ../copy",
    );
    const flags = [
      "--apply",
      "--patch",
      "../out.patch",
      "--branch",
      `round-${round}`,
      ...(round % 3 ? ["--continue"] : []),
    ];
    const { code, stderr, output_text, repository } = await app.run(`$ ${actions.join("; ")}; ${TREE}`, ...flags);
    expect(code, stderr).toBe(0);
    expect(app.sh(TREE), actions.join("\n")).toBe(output_text);
    expect(
      app.sh(`cd ../copy; git apply --allow-empty --whitespace=nowarn ../out.patch; ${TREE}`),
      actions.join("\n"),
    ).toBe(output_text);
    expect(app.sh(`git rev-parse '${repository.branch ?? "HEAD"}^{tree}'`)).toBe(output_text);
    trees.add(output_text);
  }
  expect(trees.size).toBeGreaterThan(5);
}, 600_000);
