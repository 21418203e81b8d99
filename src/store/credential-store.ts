import type { Credential, CredentialFields } from "../protocol/credential.ts";
import type { DocumentStore } from "./document-store.ts";

export interface AccessToken {
  token: string;
  expiresAt: number;
}

export interface CredentialRecord {
  shown: Credential;
  fields: CredentialFields;
  /** Only an OAuth2 credential has an access token. */
  access?: AccessToken;
}

export type CredentialStore = DocumentStore<CredentialRecord>;
