import { mentionedIn } from "../../bundle/hooks/fixed-files.ts";
import type { Handler } from "../../bundle/hooks/policy.ts";
import { withoutComments } from "../../bundle/scripts.ts";
import { decodeText } from "../../bundle/text.ts";
import type { PinnedFile } from "../../sandbox/sandbox.ts";

/** Joins a handler's command with the code that it runs, but not with other handlers' scripts that lie beside it. */
export function scriptText(handler: Handler, files: PinnedFile[]): string {
  if (handler.type !== "command") return "";
  const texts = [handler.command];
  const unread = new Set(files);
  // The loop also visits what it adds.
  for (const text of texts) {
    for (const file of [...unread].filter(mentionedIn(text))) {
      unread.delete(file);
      texts.push(withoutComments(decodeText(Buffer.from(file.content, "base64")) ?? ""));
    }
  }
  return texts.join("\n");
}
