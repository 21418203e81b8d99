import { expect, test } from "vitest";
import { parseRequirement, pathLocation } from "./requirement.ts";

const agent = { label: "AGENTS.md", location: pathLocation(".") };
const parse = (from, origin = agent) => parseRequirement({ name: "pdf", from }, origin);
const fetched = {
  label: "report",
  location: parse("https://git.test/team/s//skills/report").location,
  pin: "a".repeat(40),
};

test.each([
  "https://git.test/team/s.git//skills/pdf",
  "https://me@GIT.test:443/team/s//skills/pdf/",
  "git+ssh://git@git.test/team/s.git//skills/./pdf",
  "git@git.test:team/s.git//skills/pdf#main",
])("%s has the one id", (from) => {
  expect(parse(from).location.id).toBe("git.test/team/s//skills/pdf");
});

test.each([
  ["git@git.test:team/s.git//pdf#^1.2", { location: { url: "git@git.test:team/s.git" }, range: "^1.2" }],
  [
    "github:team/s/skills/pdf#>=1 <3",
    { location: { url: "https://github.com/team/s", folder: "skills/pdf" }, range: ">=1 <3" },
  ],
  ["github:team/s#release/next", { location: { id: "github.com/team/s" }, ref: "release/next" }],
  [`https://git.test/s#${"1".repeat(40)}`, { ref: "1".repeat(40) }],
  ["oci://r.test:5000/team/pdf:1.2.0", { location: { id: "oci://r.test:5000/team/pdf" }, range: "1.2.0" }],
  ["oci://r.test/pdf@sha256:abc", { ref: "sha256:abc" }],
  ["..\\shared\\pdf\\", { location: { kind: "path", id: "../shared/pdf" } }],
])("%s is read", (from, expected) => {
  expect(parse(from)).toMatchObject(expected);
});

test.each([
  "ext::true",
  "--upload-pack=true",
  "-oOption=x:repo",
  "ssh://-oOption=x/repo",
  "ssh://-oOption@git.test/repo",
  "git.test:-repo",
  "https://git.test/s#--depth",
  "https://git.test/s//../x",
  "/etc",
  "^1.2",
])("%s is refused", (from) => {
  expect(() => parse(from)).toThrow(/^Cannot use the source .*, from AGENTS.md/);
});

test("a password is refused without being repeated", () => {
  expect(() => parse("https://me:hunter2@git.test/s")).toThrow(/^(?!.*hunter2).*holds a password/);
});

test("in a fetched skill a path means the same repository and commit, and nothing reaches the disk", () => {
  expect(parse("../pdf", fetched)).toMatchObject({ location: { id: "git.test/team/s//skills/pdf" }, ref: fetched.pin });
  expect(() => parse("../../../x", fetched)).toThrow("outside the repository");
  expect(() => parse("file:///srv/repo", fetched)).toThrow("your disk");
  expect(() => parse("../x", { label: "a", location: parse("oci://r.test/a").location })).toThrow("must give a URL");
});
