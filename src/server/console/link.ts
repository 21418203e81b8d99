/** The token travels in the fragment, which a browser sends to no server and so to no log. */
export function signInLink(serverUrl: string, token: string): string {
  const url = new URL(`/#token=${token}`, serverUrl);
  if (["0.0.0.0", "[::]"].includes(url.hostname)) url.hostname = "localhost";
  return url.href;
}
