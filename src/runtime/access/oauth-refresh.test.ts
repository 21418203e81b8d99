import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { startOrigin } from "../../../test/support/origin.ts";
import { refreshGrant } from "./oauth-refresh.ts";

const fields = { client_id: "a", client_secret: "b", refresh_token: "c", token_url: "https://login.test/" };

test.each([
  [3600, 3540],
  ["3600", 3540],
  [undefined, 240],
  [null, 240],
  ["", 240],
])("a token whose expires_in is %j is kept for %i seconds", async (expires_in, seconds) => {
  const before = Date.now();
  const { access } = await refreshGrant(fields, async () => Response.json({ access_token: "t", expires_in }));
  expect(access.expiresAt - seconds * 1000).toBeGreaterThanOrEqual(before);
  expect(access.expiresAt - seconds * 1000).toBeLessThanOrEqual(Date.now());
});

/** Refreshes at a server that takes only a Basic login, and refuses any other as given. */
async function refreshAtBasicServer(status, error) {
  const forms = [];
  const handle = async (request, response) => {
    forms.push(await text(request));
    if (request.headers.authorization === `Basic ${btoa("a:b%3A%2B")}`) response.end('{"access_token":"t"}');
    else response.writeHead(status).end(JSON.stringify({ error }));
  };
  const origin = await startOrigin([], handle, { tls: false });
  onTestFinished(origin.close);
  const own = { ...fields, client_secret: "b:+", scopes: ["x", "y"], token_url: `http://127.0.0.1:${origin.port}/` };
  return { outcome: await refreshGrant(own, fetch).catch((thrown) => thrown), forms };
}

test.each([
  [400, "invalid_client"],
  [401, undefined],
])("a server that answers a login in the form with %i %s gets it as Basic alone", async (status, error) => {
  const { outcome, forms } = await refreshAtBasicServer(status, error);
  expect(outcome).toMatchObject({ access: { token: "t" } });
  expect(forms[1]).toBe("grant_type=refresh_token&refresh_token=c&scope=x+y");
});

test.each([
  [400, "invalid_grant"],
  [503, undefined],
])("after %i %s the refresh token is not sent again", async (status, error) => {
  const { outcome, forms } = await refreshAtBasicServer(status, error);
  expect(outcome.message).toContain(error ?? `HTTP ${status}`);
  expect(forms).toHaveLength(1);
});
