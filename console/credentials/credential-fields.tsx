import type { ReactNode } from "react";
import type { Credential } from "../api/types.ts";
import { Field, textIn } from "../ui/form.tsx";

interface FieldSpec {
  name: string;
  label: string;
  hint?: string;
  /** Secrets are all that a rotation asks for. */
  isSecret?: boolean;
  isOptional?: boolean;
  isList?: boolean;
  initial?: string;
}

export const TYPES: Record<Credential["type"], { label: string; fields: FieldSpec[] }> = {
  bearer_token: {
    label: "Bearer token",
    fields: [
      { name: "token", label: "Token", isSecret: true },
      { name: "header_name", label: "Header", initial: "Authorization" },
      {
        name: "prefix",
        label: "Prefix",
        initial: "Bearer",
        isOptional: true,
        hint: "Goes before the token. Empty for none.",
      },
    ],
  },
  environment_variable: {
    label: "Environment variable",
    fields: [
      { name: "value", label: "Value", isSecret: true },
      {
        name: "trusted_domains",
        label: "Trusted hosts",
        isList: true,
        hint: "The sandbox sees a placeholder. Only these hosts get the value.",
      },
      {
        name: "injection_location",
        label: "Allowed in",
        isList: true,
        initial: "header",
        hint: "Any of header, query and body.",
      },
    ],
  },
  oauth2: {
    label: "OAuth 2",
    fields: [
      { name: "token_url", label: "Token URL" },
      { name: "client_id", label: "Client id" },
      { name: "client_secret", label: "Client secret", isSecret: true },
      { name: "refresh_token", label: "Refresh token", isSecret: true },
      { name: "scopes", label: "Scopes", isList: true, isOptional: true, hint: "Optional, with spaces between them." },
    ],
  },
};

export function CredentialFields({
  type,
  isRotation = false,
}: {
  type: Credential["type"];
  isRotation?: boolean;
}): ReactNode {
  const fields = TYPES[type].fields.filter(({ isSecret }) => isSecret || !isRotation);
  return fields.map(({ name, label, hint, isSecret, isOptional, initial }) => (
    <Field key={name} label={label} hint={hint}>
      <input
        name={name}
        type={isSecret ? "password" : "text"}
        required={!isOptional}
        defaultValue={initial}
        autoComplete="off"
        spellCheck={false}
      />
    </Field>
  ));
}

/** Builds the request's body, from the fields that the form had. */
export function credentialIn(values: FormData, type: Credential["type"]): object {
  const given = TYPES[type].fields.filter(({ name }) => values.has(name));
  const entries = given.map(({ name, isList }) => {
    const text = textIn(values, name).trim();
    return [name, isList ? text.match(/[^\s,]+/g) : text];
  });
  return { type, ...Object.fromEntries(entries) };
}
