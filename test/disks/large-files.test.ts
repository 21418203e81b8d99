import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { expect, test } from "vitest";
import { serve } from "../support/cli.ts";
import { dataFolder } from "../support/data-folder.ts";
import { API_KEY } from "../support/server.ts";

const MB = 1024 * 1024;

test("passes 1 GB up and down in flat memory", { timeout: 600_000 }, async ({ onTestFinished, annotate }) => {
  const data = dataFolder();
  onTestFinished(() => data.remove());
  const own = await serve({ env: { BERTH_DATA_DIR: data.path } });
  onTestFinished(() => own.stop());
  const peakMb = () => Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${own.child.pid}/status`, "utf8"))[1]) / 1024;
  const { id } = await own.call("/environments", { body: {} });
  const before = peakMb();
  const [sent, got] = [createHash("sha1"), createHash("sha1")];
  const block = randomBytes(MB);
  function* content() {
    for (let index = 0; index < 1024; index++) {
      const piece = Buffer.from(block);
      piece.writeUInt32BE(index);
      sent.update(piece);
      yield piece;
    }
  }
  const upload = request(`${own.url}/upload/v1beta/environments/${id}/files/big`, {
    method: "PUT",
    headers: { "x-goog-api-key": API_KEY },
  });
  const [[response]] = await Promise.all([once(upload, "response"), pipeline(Readable.from(content()), upload)]);
  expect(await json(response)).toMatchObject({ files: [{ size_bytes: `${1024 * MB}` }] });
  for await (const piece of (await own.send(`/environments/${id}/files/big?alt=media`)).body) got.update(piece);
  expect(got.digest("hex")).toBe(sent.digest("hex"));
  await annotate(`peak RSS went from ${Math.round(before)} to ${Math.round(peakMb())} MB`);
  expect(peakMb() - before).toBeLessThan(150);
});
