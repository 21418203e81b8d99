import { setTimeout as sleep } from "node:timers/promises";
import { chatEvents, mockServer, writeEvents } from "../support/mock-provider.ts";
import { obeyChat } from "../support/obedient-model.ts";

const STEPS = 4;

/** For "count NAME", appends one line in each step, whatever became of the step before. Otherwise it obeys. */
function turnFor(request) {
  const name = /^count (\S+)/.exec(request.messages.find(({ role }) => role === "user").content)?.[1];
  if (!name) return obeyChat(request);
  const step = request.messages.filter(({ role }) => role === "tool").length;
  const code = `echo ${name}.${step} >> /workspace/lines && sleep 0.1 && echo ${name}.${step}`;
  return step < STEPS
    ? { text: "One more line.", calls: [{ name: "code_execution", arguments: { code } }] }
    : { text: "Done." };
}

/** A scripted provider that stalls, rate-limits, fails and cuts streams, until it is calmed. */
export async function unreliableProvider(random) {
  const faults = { stall: 0, limit: 0, fail: 0, cut: 0 };
  let isCalm = false;
  const server = await mockServer(async (response, body, index) => {
    const events = chatEvents(turnFor(body), index);
    const fault = isCalm ? undefined : Object.keys(faults)[random(25)];
    if (fault) faults[fault] += 1;
    if (fault === "limit") return response.writeHead(429, { "retry-after": "1" }).end("{}");
    if (fault === "fail") return response.writeHead(500).end("{}");
    writeEvents(response, events.slice(0, 2));
    if (fault) await sleep(fault === "stall" ? 3000 : 100);
    if (fault === "cut") return response.destroy();
    writeEvents(response, events.slice(2));
    response.end();
  });
  return { url: `${server.url}/v1`, faults, close: server.close, calm: () => (isCalm = true) };
}
