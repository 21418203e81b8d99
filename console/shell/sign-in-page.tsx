import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { signIn } from "../api/session.ts";
import { Field, Form, textIn } from "../ui/form.tsx";
import { Problem } from "../ui/states.tsx";
import logo from "./logo.svg";

export function SignInPage({ linkError, onSignedIn }: { linkError: Error | null; onSignedIn(): void }): ReactNode {
  const action = useMutation({ mutationFn: signIn, onSuccess: onSignedIn });
  return (
    <main className="centred">
      <title>Sign in · Berth</title>
      <div className="card sign-in">
        <img src={logo} alt="" width={40} height={40} />
        <h1>Sign in to Berth</h1>
        <p className="muted">
          Run <code>berth console</code> on the server for a link that signs you in, or use the API key of any project.
        </p>
        <Form onSubmit={(values) => action.mutate({ key: textIn(values, "key") })} isBusy={action.isPending}>
          <Field label="API key" hint="It is sent once, and the console stores it nowhere.">
            <input name="key" type="password" autoComplete="off" required />
          </Field>
          <Problem error={action.error ?? linkError} />
          <button type="submit" className="primary">
            Sign in
          </button>
        </Form>
      </div>
    </main>
  );
}
