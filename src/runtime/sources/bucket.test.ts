import { posix } from "node:path";
import { pipeline } from "node:stream/promises";
import fc from "fast-check";
import { list } from "tar";
import { expect, test } from "vitest";
import { bucketSource } from "./bucket.ts";
import { FetchFailure } from "./remote-source.ts";

const name = fc.array(fc.constantFrom("a", "b", ".", "..", "/", "/", "\\", "\0", "%2e", " ", "\ud800"), {
  size: "small",
});

test("whatever its objects are called, a bucket is refused or each file has a place of its own in the target", async () => {
  const outcomes = new Set();
  const property = fc.asyncProperty(
    fc.uniqueArray(
      name.map((parts) => `in/${parts.join("")}`),
      { maxLength: 3 },
    ),
    async (names) => {
      const items = names.map((name) => ({ name, size: "0", generation: "1", updated: "2026-03-02T08:00:00Z" }));
      const fetch = async (url) => (url.includes("alt=media") ? new Response("") : Response.json({ items }));
      const paths = [];
      const sandbox = {
        unpack: (_folder, archive) => pipeline(archive, list({ onReadEntry: ({ path }) => paths.push(path) })),
      };
      const remote = bucketSource({ type: "gcs", source: "gs://data/in/", target: "/srv/data" });
      const revision = await remote.lookUp({ fetch, offline: (work) => work(sandbox) }).catch((error) => error);
      outcomes.add(revision instanceof FetchFailure);
      if (revision instanceof FetchFailure) return;
      await revision.download("/srv/data");
      expect(new Set(paths).size).toBe(names.filter((each) => !each.endsWith("/")).length);
      for (const path of paths) expect(posix.resolve("/", path)).toMatch(/^\/srv\/data\/./);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 500 });
  expect(outcomes.size).toBe(2);
});
