const MAX_DECODINGS = 3;

/**
 * Returns true if no server could read a traversal into this path. Servers differ: some decode twice, take `\` or `%2F`
 * for a slash, or drop `;parameters` and spaces before they resolve `..`.
 */
export function isPlainPath(path: string): boolean {
  let decoded = path;
  for (let round = 0; round < MAX_DECODINGS; round++) decoded = decodeBytes(decoded);
  if (!path.startsWith("/") || decoded !== decodeBytes(decoded)) return false;
  // Old servers also accept the overlong UTF-8 and %u forms of a dot or slash.
  if (/[\0\xc0\xc1]|\xe0\x80|%u00/i.test(decoded)) return false;
  return !decoded.split(/[/\\]/).some((segment) => /^\s*\.\.?\s*([;?#]|$)/.test(segment));
}

/** Counts the segments of `prefix`, or returns -1 unless it covers `path`. `/a` covers `/a/b` but not `/ab`. */
export function prefixDepth(prefix: string, path: string): number {
  const wanted = segmentsOf(Buffer.from(prefix.replace(/\/$/, "")).toString("latin1"));
  if (wanted.length === 0) return 0;
  const actual = segmentsOf(path);
  return isPlainPath(path) && wanted.every((segment, index) => segment === actual[index]) ? wanted.length : -1;
}

function segmentsOf(path: string): string[] {
  return path.split("/").slice(1).map(decodeBytes);
}

function decodeBytes(text: string): string {
  return text.replace(/%([0-9a-f]{2})/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
}
