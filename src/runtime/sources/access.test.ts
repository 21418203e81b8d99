import { expect, test } from "vitest";
import { sourceNetwork } from "./access.ts";

const allowlist = [
  { domain: "*.test", credential: "any" },
  { domain: "*.git.test", credential: "wild" },
  { domain: "open.git.test" },
  { domain: "eu.git.test", credential: "team", paths: ["/team/"], methods: ["GET"] },
  { domain: "eu.git.test", credential: "shop", paths: ["/team/shop.git/info/refs"] },
  { domain: "eu.git.test", credential: "lab", paths: ["/lab"] },
  { domain: "split.git.test", methods: ["GET"] },
  { domain: "split.git.test", methods: ["POST"], credential: "split" },
];

test.each([
  ["https://other.test/a", "any"],
  ["https://us.git.test/a", "wild"],
  ["https://open.git.test/a", undefined],
  ["https://eu.git.test/team/site.git", "team"],
  ["https://eu.git.test/team/shop.git", "shop"],
  ["https://eu.git.test/lab/a.git", "lab"],
  ["https://split.git.test/a.git", "split"],
])("%s is fetched with the credential %s, for its host alone", (address, credential) => {
  const url = new URL(address);
  const own = credential ? [{ domain: url.hostname, credential }] : [];
  expect(sourceNetwork(url, [{ allowlist }])).toEqual({ allowlist: [...own, { domain: "*" }] });
});
