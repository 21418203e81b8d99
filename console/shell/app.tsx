import { useMutation, useQuery } from "@tanstack/react-query";
import { type ReactNode, useEffect, useState } from "react";
import { PROOF } from "../api/http.ts";
import { SESSION } from "../api/queries.ts";
import { forgetAll, readSession, signIn, takeLinkToken } from "../api/session.ts";
import { Loaded, Problem } from "../ui/states.tsx";
import { Layout } from "./layout.tsx";
import { SignInPage } from "./sign-in-page.tsx";
import { Views } from "./views.tsx";

export function App(): ReactNode {
  const link = useMutation({ mutationFn: signIn });
  const [hasLooked, setLooked] = useState(false);
  const session = useQuery({ queryKey: [SESSION], queryFn: readSession, enabled: hasLooked });

  useEffect(() => {
    const listening = new AbortController();
    function followLink(): void {
      const token = takeLinkToken();
      if (token) link.mutate({ token });
      setLooked(true);
    }
    followLink();
    addEventListener("hashchange", followLink, listening);
    addEventListener("pushState", link.reset, listening);
    // Another tab signed in or out.
    addEventListener("storage", ({ key }) => key === PROOF && forgetAll(), listening);
    return () => listening.abort();
  }, [link.mutate, link.reset]);

  if (link.isPending) return null;
  if (session.data === null) return <SignInPage linkError={link.error} onSignedIn={link.reset} />;
  if (!session.data) {
    return (
      <main className="centred">
        <Loaded query={session} parent={{ href: "/", label: "Berth" }}>
          {() => null}
        </Loaded>
      </main>
    );
  }
  const stayed = `You are still signed in to the project ${session.data.project}.`;
  return (
    <Layout session={session.data}>
      <Problem error={link.error && new Error(`${stayed} ${link.error.message}`)} />
      <Views />
    </Layout>
  );
}
