import { path, send, withProof } from "./http.ts";

/** `file` is relative to the sandbox's root. */
export function fileUrl(environment: string, file: string): string {
  return path`/v1beta/environments/${environment}/files/` + file.split("/").map(encodeURIComponent).join("/");
}

export function downloadUrl(environment: string, file: string): string {
  return withProof(`${fileUrl(environment, file)}?alt=media`);
}

/** Reads no more than it needs of a large file. Returns null if the file is not text. */
export async function readText(environment: string, file: string, maxBytes: number): Promise<string | null> {
  const reader = (await send(`${fileUrl(environment, file)}?alt=media`)).body?.getReader();
  const decoder = new TextDecoder();
  let text = "";
  for (let left = maxBytes; reader && left > 0; ) {
    const { value } = await reader.read();
    if (!value) break;
    text += decoder.decode(value.subarray(0, left), { stream: true });
    left -= value.length;
  }
  await reader?.cancel();
  return text.includes("\0") ? null : text;
}
