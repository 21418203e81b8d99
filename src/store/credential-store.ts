import type { Credential, CredentialFields } from "../protocol/credential.ts";
import type { DocumentStore } from "./document-store.ts";

export interface AccessToken {
  token: string;
  expiresAt: number;
}

export interface CredentialRecord {
  shown: Credential;
  fields: CredentialFields;
  /** Of an OAuth2 credential. */
  access?: AccessToken;
}

export type CredentialStore = DocumentStore<CredentialRecord>;
