/** A placeholder is swapped for its secret only in the locations that its credential lists. */
export type InjectionLocation = "header" | "query" | "body";

export type Secret =
  /** This is sent as `name: prefix token`, or as `name: token` when the prefix is empty. */
  | { kind: "header"; name: string; prefix: string; token: string }
  | { kind: "placeholder"; value: string; locations: InjectionLocation[]; trustedDomains: string[] };

/**
 * This is called for each request, so that a rotation applies to the next one. If the credential is gone or cannot be
 * refreshed, it rejects with a `BerthError` whose message holds no secret.
 */
export type ReadSecret = (credentialId: string) => Promise<Secret>;

/** A sandbox's variable holds this text in place of the secret. */
export function placeholderOf(credentialId: string): string {
  return `__GEMINI_CRED_${credentialId}__`;
}
