import { once } from "node:events";
import { Parser } from "tar";

/** A tar's members by name: a file's text, or the type of anything else. */
export async function membersOf(response) {
  const members = {};
  const parser = new Parser({
    strict: true,
    onReadEntry(entry) {
      members[entry.path] = entry.type === "File" ? "" : `<${entry.type}>`;
      entry.on("data", (chunk) => (members[entry.path] += chunk));
    },
  });
  const ended = once(parser, "end");
  parser.end(Buffer.from(await response.arrayBuffer()));
  await ended;
  return members;
}
