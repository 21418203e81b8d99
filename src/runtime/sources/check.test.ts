import { expect, test } from "vitest";
import { checkSources, remoteSources } from "./check.ts";

const repo = (source, more = {}) => ({ type: "repository", source, target: "/workspace/repo", ...more });
const gcs = (source, more = {}) => ({ type: "gcs", source, target: "/workspace/data", ...more });
const URL = "https://git.test/a.git";

test.each([
  [repo(undefined), /needs "source"/],
  ...["/srv/a", "../a", "file:///srv/a", "ssh://git.test/a", "git@git.test:a", "git://git.test/a", "ext::a", "-a"].map(
    (url) => [repo(url), /not an HTTPS URL/],
  ),
  [repo(`${URL}#main`), /in "ref"/],
  ...["--all", "+main", "a:b", "a*", "a b", "main~1", "a\n"].map((ref) => [repo(URL, { ref }), /its "ref"/]),
  [repo(URL, { target: "/" }), /its target is "\/"/],
  [repo(URL, { content: "x" }), /only an inline source/],
  [gcs("gs://data/a", { ref: "main" }), /only a repository/],
  ...["data/a", "gs://", "gs://../a", "gs://data/..", "gs://data?a=b"].map((url) => [gcs(url), /gs:\/\/BUCKET/]),
  [{ type: "skill_registry", source: "a", target: "a" }, /oci:\/\/HOST\/NAME/],
])("refuses %j", (source, message) => {
  expect(() => checkSources([source])).toThrow(message);
});

test.each(["user:PLANTED", "PLANTED"])("says how to use a credential, without repeating %s from the URL", (login) => {
  const check = () => checkSources([repo(`https://${login}@git.test/a.git`)]);
  expect(check).toThrow(/berth secret set.*"domain": "git.test"/);
  expect(check).not.toThrow(/PLANTED/);
});

test("limits the number of remote sources", () => {
  const sources = Array.from({ length: 33 }, (_, index) => repo(URL, { target: `/srv/${index}` }));
  expect(() => checkSources(sources)).toThrow(/more than 32/);
  expect(() => checkSources(sources.slice(1))).not.toThrow();
});

test("the later of two repositories with one target wins, while buckets add up", () => {
  const sources = [repo(URL), gcs("gs://one"), repo(URL, { target: "workspace/repo/" }), gcs("gs://two")];
  expect(remoteSources(sources).map(({ source }) => source)).toEqual(sources.slice(1));
});
