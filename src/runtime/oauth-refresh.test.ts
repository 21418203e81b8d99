import { expect, test } from "vitest";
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
