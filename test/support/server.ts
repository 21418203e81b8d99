import { setTimeout as sleep } from "node:timers/promises";
import { ModelCatalogue } from "../../src/models/catalogue.ts";
import { openRuntime } from "../../src/runtime/runtime.ts";
import { Metrics } from "../../src/runtime/telemetry/metrics.ts";
import { appWithConsole } from "../../src/server/console/app.ts";
import { listen } from "../../src/server/listen.ts";
import { packagePath } from "../../src/settings/package-path.ts";
import { readSettings } from "../../src/settings/settings.ts";
import { dataFolder } from "./data-folder.ts";
import { loopbackWiring } from "./loopback-wiring.ts";
import { obedientModel } from "./obedient-model.ts";

export const API_KEY = "test-key";

/** Calls a server. A body makes the request a POST. */
export function client(url: string, key = API_KEY) {
  const send = (path, { method, body, signal } = {}) =>
    fetch(url + (/^\/(v1|berth|upload)/.test(path) ? path : `/v1beta${path}`), {
      method: method ?? (body === undefined ? "GET" : "POST"),
      headers: { "x-goog-api-key": key },
      body: typeof body === "object" && !ArrayBuffer.isView(body) ? JSON.stringify(body) : body,
      signal,
    });
  const call = async (path, options?) => {
    const response = await send(path, options);
    return { http: response.status, ...(await response.json()) };
  };
  /** Runs an interaction to its end. `answer` is the text of its last step. */
  const run = async (input, more = {}) => {
    const result = await call("/interactions", { body: { agent: "berth", environment: "remote", input, ...more } });
    return { ...result, answer: result.steps?.at(-1)?.content?.[0]?.text };
  };
  const events = async (id) => (await call(`/berth/v1/interactions/${id}/events`)).events;
  /** Waits until the run has such an event. */
  const until = async (id, matches) => {
    for (let seen = await events(id); !seen.some(matches); seen = await events(id)) {
      if (seen.at(-1).type === "finished") throw new Error(`The run ended first: ${JSON.stringify(seen.at(-1))}`);
      await sleep(25);
    }
  };
  /** The interaction, once it has ended. */
  const ended = async (id) => {
    await until(id, ({ type }) => type === "finished");
    return call(`/interactions/${id}`);
  };
  return { url, send, call, run, events, until, ended };
}

/** A real server, store and sandbox in this process. Only the model is scripted; `use` swaps it. */
export async function startServer(flags = {}) {
  const data = dataFolder();
  const logs = [];
  const record = (fields, message) => logs.push({ ...fields, message });
  const log = { info: record, warn: record, error: (fields, message) => console.error(message, fields) };
  let model = obedientModel();
  const models = ModelCatalogue.following(() => model);
  const settings = readSettings({ dataDir: data.path, ...flags }, {});
  const wiring = await loopbackWiring();
  const runtime = await openRuntime(settings, { models, log, variables: {}, wiring, metrics: new Metrics() });
  const access = { serverKey: API_KEY, hosts: settings.consoleHosts ?? [], folder: packagePath("dist/console") };
  const listener = await listen(appWithConsole(runtime, access, log), "127.0.0.1", 0);
  runtime.startBackgroundTasks();
  return {
    ...client(listener.url),
    runtime,
    logs,
    dataDir: data.path,
    use: (next = obedientModel()) => (model = next),
    async close() {
      await runtime.drain(0);
      await listener.close();
      await runtime.close();
      await data.remove();
    },
  };
}

export const inline = (target, content) => ({ type: "inline", target, content });

/** The frames of a stream of server-sent events, as they arrive. */
export async function* frames(response) {
  let rest = "";
  for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
    const whole = (rest + text).split("\n\n");
    rest = whole.pop();
    for (const frame of whole) {
      const data = /^data: (.*)$/m.exec(frame)?.[1];
      if (data && data !== "[DONE]") yield JSON.parse(data);
    }
  }
}

export async function collect(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}
