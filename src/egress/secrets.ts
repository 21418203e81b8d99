/** Where in a request a placeholder may be swapped for its secret. */
export type InjectionLocation = "header" | "query" | "body";

export type Secret =
  /** Sent as `name: prefix token`, or `name: token` when the prefix is empty. */
  | { kind: "header"; name: string; prefix: string; token: string }
  | { kind: "placeholder"; value: string; locations: InjectionLocation[]; trustedDomains: string[] };

/**
 * Asked for each request, so that a rotation applies to the next one. Rejects with a `BerthError` whose message holds
 * no secret when the credential is gone or cannot be refreshed.
 */
export type ReadSecret = (credentialId: string) => Promise<Secret>;

/** What a sandbox's variable holds in place of a secret. */
export function placeholderOf(credentialId: string): string {
  return `__GEMINI_CRED_${credentialId}__`;
}
