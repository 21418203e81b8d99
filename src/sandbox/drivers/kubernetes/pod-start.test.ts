import { expect, onTestFinished, test } from "vitest";
import { startOrigin, testAuthority } from "../../../../test/support/origin.ts";
import { KubernetesApi } from "./api.ts";
import { podStarted } from "./pod-start.ts";

test("a watch that the server cuts is taken up again", async () => {
  const event = (status) => `${JSON.stringify({ type: "MODIFIED", object: { status } })}\n`;
  let watches = 0;
  const origin = await startOrigin(["127.0.0.1"], (request, response) => {
    if (!request.url.includes("watch")) return response.end("{}");
    if (++watches === 1) return response.write(event({ phase: "Pending" }), () => response.destroy());
    response.write(event({ phase: "Running", containerStatuses: [{ imageID: "a@digest", state: { running: {} } }] }));
  });
  onTestFinished(origin.close);
  const api = new KubernetesApi({
    server: `https://127.0.0.1:${origin.port}`,
    namespace: "n",
    tls: { ca: (await testAuthority()).certificate },
    credentials: async () => ({}),
  });
  expect([await podStarted(api, "pod", 60), watches]).toEqual(["digest", 2]);
});
