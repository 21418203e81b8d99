import { expect, test } from "vitest";
import { parseChallenges } from "./authorize.ts";
import { digestOf, Repository } from "./repository.ts";

const BLOB = Buffer.from("content");
const DESCRIPTOR = { digest: digestOf(BLOB), size: BLOB.length };
const answer = (status, headers) => new Response(null, { status, headers });
const challenge = (realm) => answer(401, { "www-authenticate": `Bearer realm="${realm}",service="r",scope="x:y:*"` });

/** No request leaves the process. */
function scripted(respond) {
  const sent = [];
  const fetch = async (url, { headers }) => {
    sent.push([String(url), headers.authorization]);
    return respond(url, headers.authorization);
  };
  const access = { fetch, login: async () => ({ username: "me", password: "pw" }), howToSignIn: () => "Sign in." };
  return { sent, repository: new Repository({ host: "r.test", name: "a" }, "pull", access) };
}

test("reads challenges with commas in values, and several in one header", () => {
  expect(parseChallenges('Basic realm="a \\"b\\"", BEARER Realm="https://x/?a=b",scope="r:a:pull,push", e=f')).toEqual([
    { scheme: "basic", parameters: new Map([["realm", 'a "b"']]) },
    {
      scheme: "bearer",
      parameters: new Map(Object.entries({ realm: "https://x/?a=b", scope: "r:a:pull,push", e: "f" })),
    },
  ]);
});

test("the login goes to the token service, the token to the registry, and neither to a redirect", async () => {
  const { sent, repository } = scripted((url, authorization) => {
    if (url.host === "auth.test") return Response.json({ token: "t" });
    if (url.host === "r.test:8443") return new Response(BLOB);
    return authorization ? answer(307, { location: "https://r.test:8443/b" }) : challenge("https://auth.test/t");
  });
  expect(await repository.blob(DESCRIPTOR)).toEqual(BLOB);
  expect(sent.slice(1)).toEqual([
    ["https://auth.test/t?service=r&scope=repository%3Aa%3Apull", `Basic ${btoa("me:pw")}`],
    [`https://r.test/v2/a/blobs/${DESCRIPTOR.digest}`, "Bearer t"],
    ["https://r.test:8443/b", undefined],
  ]);
});

test("a challenge from the target of a redirect is not answered", async () => {
  const { sent, repository } = scripted(({ host }) =>
    host === "r.test" ? answer(307, { location: "https://cdn.test/" }) : challenge("https://cdn.test/t"),
  );
  await expect(repository.blob(DESCRIPTOR)).rejects.toThrow(/refused access/);
  expect(sent.map(([, authorization]) => authorization)).toEqual([undefined, undefined]);
});

test.each([
  () => challenge("http://auth.test/t"),
  () => answer(302, { location: "http://r.test/" }),
  () => answer(302, { location: "http://127.0.0.1/" }),
])("a registry cannot send a request on to plain HTTP", async (respond) => {
  const { sent, repository } = scripted(respond);
  await expect(repository.tags()).rejects.toThrow(/must be https/);
  expect(sent).toHaveLength(1);
});

test("an expired token is replaced", async () => {
  let [issued, valid] = [0, "Bearer 1"];
  const { repository } = scripted(({ pathname }, authorization) => {
    if (pathname === "/t") return Response.json({ access_token: String(++issued) });
    return authorization === valid ? Response.json({ tags: null }) : challenge("https://r.test/t");
  });
  await repository.tags();
  await repository.tags();
  valid = "Bearer 2";
  expect([await repository.tags(), issued]).toEqual([[], 2]);
});

test("follows the pages of a tag list, but not for ever", async () => {
  const next = { headers: { link: '</v2/a/tags/list?last=1&n=1>; rel="next"' } };
  const paged = scripted(({ search }) =>
    search ? Response.json({ tags: ["2"] }) : Response.json({ tags: ["1"] }, next),
  );
  expect(await paged.repository.tags()).toEqual(["1", "2"]);
  await expect(scripted(() => Response.json({ tags: ["1"] }, next)).repository.tags()).rejects.toThrow(/1000 pages/);
});

test("stops reading a body that has no end", async () => {
  const endless = () => new Response(new ReadableStream({ pull: (stream) => stream.enqueue(new Uint8Array(65_536)) }));
  const { repository } = scripted(endless);
  await expect(repository.blob(DESCRIPTOR)).rejects.toThrow(/does not match its digest/);
  await expect(repository.manifest("1.0.0")).rejects.toThrow(/over 4 MiB/);
});

test("a manifest must match the digest that was asked for, whatever the registry says", async () => {
  const headers = { "docker-content-digest": digestOf(Buffer.from("{}")) };
  const { repository } = scripted(() => new Response("{}", { headers }));
  await expect(repository.manifest(DESCRIPTOR.digest)).rejects.toThrow(/does not match its digest/);
});
