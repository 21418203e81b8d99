import { decodeBytes, decodeText } from "../protocol/text-file.ts";
import { LIMITS } from "./limits.ts";

const SCRIPT_NAME = /\.(sh|bash|py|[cm]?js|ts|rb|pl|jq|awk)$/;
/** Control characters other than white space. */
const BINARY = /[^\t-\r -\xff]/;

export function hasScriptName(path: string): boolean {
  return SCRIPT_NAME.test(path);
}

export function withoutComments(script: string): string {
  return script.replace(/^[ \t]*(#|\/\/).*/gm, "");
}

/** Spares reading the files that cannot be scripts. Those in the workspace are the user's data, and stay as they are. */
export function mayBeScript({ path, size, mode = 0 }: { path: string; size: number; mode?: number }): boolean {
  const isAgents = /^\/(\.agents\/(?!workspace\/)|skills\/)/i.test(path);
  return (
    isAgents && size <= LIMITS.parsedFileBytes && (hasScriptName(path) || !/\.\w+$/.test(path) || (mode & 0o100) > 0)
  );
}

/** Text as Linux programs expect it: no UTF-16, no byte-order mark, and `\n` line ends. Undefined if nothing changes. */
export function asUnixText(bytes: Uint8Array): Buffer | undefined {
  // Text in a Windows code page keeps its bytes, for which latin1 stands in.
  const encoding = decodeText(bytes) === undefined ? "latin1" : "utf8";
  const saved = encoding === "utf8" ? decodeBytes(bytes) : Buffer.from(bytes).toString(encoding);
  if (encoding === "latin1" && BINARY.test(saved)) return undefined;
  // A script that is right at its top and has a binary part is an archive that unpacks itself.
  if (saved.includes("\0") && !/^[^\n]*\r\n/.test(saved)) return undefined;
  const unix = Buffer.from(withUnixLineEnds(saved), encoding);
  return unix.equals(bytes) ? undefined : unix;
}

/** A here-document that opens and closes with Linux line ends means the carriage returns between. */
function withUnixLineEnds(text: string): string {
  if (!text.includes("\r\n")) return text;
  const lines = text.split(/(?<=\n)/);
  const bare = (line: string): string => line.replace(/^\t+/, "").replace(/\n$/, "");
  const lastAt = new Map(lines.map((line, index) => [bare(line), index]));
  let end: string | undefined;
  const mended = lines.map((line, index) => {
    if (end !== undefined) {
      if (bare(line) === end) end = undefined;
      return line;
    }
    if (line.endsWith("\r\n")) return `${line.slice(0, -2)}\n`;
    const word = /<<-?[ \t]*["'\\]?(\w+)/.exec(line)?.[1];
    if (word && (lastAt.get(word) ?? 0) > index) end = word;
    return line;
  });
  return mended.join("");
}

/** What must replace a script that was saved on Windows for it to run. Hashes stay those of the file as supplied. */
export function mendScript(path: string, bytes: Uint8Array): { content: Buffer; mode: number } | undefined {
  const content = mayBeScript({ path, size: bytes.length, mode: 0o755 }) ? asUnixText(bytes) : undefined;
  if (content?.toString("latin1", 0, 2) === "#!") return { content, mode: 0o755 };
  return content && hasScriptName(path) ? { content, mode: 0o644 } : undefined;
}
