import fc from "fast-check";
import semver from "semver";
import { expect, test } from "vitest";
import { resolve } from "./resolve.ts";

/** `graph[name][version]` maps the names that it requires to a range, `#VERSION` for a tag, or "" for any. */
function run(graph, roots, locked = {}) {
  const requirements = (wants) =>
    Object.entries<string>(wants).map(([name, wanted]) => ({
      name,
      location: { kind: "oci" as const, id: name },
      ...(wanted.startsWith("#") ? { ref: wanted.slice(1) } : wanted && { range: wanted }),
    }));
  const asked = [];
  const release = (name, version) => {
    asked.push(name);
    return graph[name][version] && { pin: version, version, requires: requirements(graph[name][version]) };
  };
  const demands = requirements(roots).map((root) => ({ ...root, file: "AGENTS.md" }));
  const chosen = resolve(demands, {
    locked: async ({ name }) => (locked[name] ? [release(name, locked[name])] : []),
    versions: async ({ name }) => Object.keys(graph[name]),
    release: async ({ name }, version) => release(name, version),
    at: async ({ name }, ref) => release(name, ref),
    isAt: async ({ pin }, _, ref) => pin === ref,
  }).then((map) => Object.fromEntries([...map].map(([name, { version }]) => [name, version])));
  return Object.assign(chosen, { asked });
}

const meets = (version, wanted) =>
  wanted.startsWith("#") ? version === wanted.slice(1) : semver.satisfies(version, wanted);

/** The part of an assignment that the roots reach, if it meets every requirement and has no cycle. */
function reached(graph, roots, assignment) {
  const result = {};
  const visit = (wants, path) =>
    Object.entries(wants).every(([name, wanted]) => {
      result[name] = assignment[name];
      return (
        !path.includes(name) && meets(assignment[name], wanted) && visit(graph[name][assignment[name]], [...path, name])
      );
    });
  return visit(roots, []) ? result : undefined;
}

function bruteForce(graph, roots) {
  const assignments = Object.keys(graph).reduce(
    (partial, name) =>
      partial.flatMap((each) => Object.keys(graph[name]).map((version) => ({ ...each, [name]: version }))),
    [{}],
  );
  return assignments.flatMap((assignment) => reached(graph, roots, assignment) ?? []);
}

const NAMES = ["a", "b", "c", "d", "e"];
const VERSIONS = ["1.0.0", "1.1.0", "2.0.0"];
const wanted = fc.constantFrom("", "*", "^1", "^1.1", "^2", "<1.1", ">=1.1", "^3", "#1.0.0", "#2.0.0");
const wants = (minKeys, maxKeys) => fc.dictionary(fc.constantFrom(...NAMES), wanted, { minKeys, maxKeys });
const releases = fc.record(Object.fromEntries(VERSIONS.map((version) => [version, wants(0, 2)])));
const graphs = fc.record(Object.fromEntries(NAMES.map((name) => [name, releases])));

test("finds a solution exactly when brute force does, and keeps any solution that is locked", async () => {
  const outcomes = { solved: 0, refused: 0 };
  const property = fc.asyncProperty(graphs, wants(1, 3), fc.nat(), async (graph, roots, pick) => {
    const solutions = bruteForce(graph, roots);
    outcomes[solutions.length > 0 ? "solved" : "refused"]++;
    if (solutions.length === 0) return void (await expect(run(graph, roots)).rejects.toThrow(/AGENTS\.md → /));
    expect(solutions).toContainEqual(await run(graph, roots));
    const locked = solutions[pick % solutions.length];
    expect(await run(graph, roots, locked)).toEqual(locked);
    expect(solutions).toContainEqual(await run(graph, roots, { a: "1.0.0", b: "2.0.0", c: "1.1.0" }));
  });
  await fc.assert(property, { seed: 6, numRuns: 1500 });
  expect(Math.min(outcomes.solved, outcomes.refused)).toBeGreaterThan(200);
});

test("takes the newest versions, and backs off one whose requirements cannot be met", async () => {
  const graph = {
    a: { "1.0.0": {}, "1.9.0": { c: "^1" }, "1.10.0": { c: "^2" }, "1.11.0-beta": {} },
    c: { "1.0.0": {}, "1.2.0": {}, "2.0.0": {} },
  };
  expect(await run(graph, { a: "^1" })).toEqual({ a: "1.10.0", c: "2.0.0" });
  expect(await run(graph, { a: "^1", c: "^1" })).toEqual({ a: "1.9.0", c: "1.2.0" });
});

test("a conflict shows each chain and the versions on offer", async () => {
  const graph = { a: { "1.0.0": { b: "^1" } }, b: { "1.2.0": { c: "^2" } }, c: { "1.0.0": {}, "2.0.0": {} } };
  await expect(run(graph, { a: "^1", c: "^1" })).rejects.toThrow(
    "  AGENTS.md → c ^1\n  AGENTS.md → a 1.0.0 → b 1.2.0 → c ^2\nIts versions are 2.0.0, 1.0.0.",
  );
});

test("a cycle shows its chain", async () => {
  const graph = { a: { "1.0.0": { b: "^1" } }, b: { "1.0.0": { a: "^1" } } };
  await expect(run(graph, { a: "^1" })).rejects.toThrow(/cycle:\n {2}AGENTS.md → a 1.0.0 → b 1.0.0 → a \^1\n/);
});

test("skills that have no part in a conflict are not tried again", async () => {
  const others = Array.from({ length: 30 }, (_, index) => `other${index}`);
  const graph = {
    ...Object.fromEntries(others.map((name) => [name, { "1.0.0": {}, "1.1.0": {} }])),
    a: { "1.0.0": { b: "^9" } },
    b: { "1.0.0": {} },
  };
  const result = run(graph, Object.fromEntries([...others, "a"].map((name) => [name, "^1"])));
  await expect(result).rejects.toThrow("b ^9");
  expect(result.asked).toHaveLength(31);
});

test("gives up on a graph that would take a search of millions", async () => {
  // Eleven skills each need one of ten others at a version of their own, which no choice can give.
  const numbers = (count) => Array.from({ length: count }, (_, at) => at + 1);
  const versions = (count, wants) => Object.fromEntries(numbers(count).map((at) => [`${at}.0.0`, wants(at)]));
  const pigeons = numbers(11).map((n) => [`pigeon${n}`, versions(10, (at) => ({ [`hole${at}`]: `^${n}` }))]);
  const holes = numbers(10).map((n) => [`hole${n}`, versions(11, () => ({}))]);
  const roots = Object.fromEntries(pigeons.map(([name]) => [name, "*"]));
  await expect(run(Object.fromEntries([...pigeons, ...holes]), roots)).rejects.toThrow(/in 200000 attempts.*Narrow/);
});
