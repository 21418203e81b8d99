import { useMutation } from "@tanstack/react-query";
import { Activity, Bot, Box, CalendarClock, KeyRound, LogOut, MessageSquare, Unplug } from "lucide-react";
import { type ReactNode, useLayoutEffect, useRef } from "react";
import { Link, useLocation } from "wouter";
import { type Session, signOut } from "../api/session.ts";
import { Boundary, Empty, Problem } from "../ui/states.tsx";
import logo from "./logo.svg";
import { ThemeButton } from "./theme.tsx";

const SECTIONS = [
  { href: "/runs", label: "Runs", icon: Activity },
  { href: "/playground", label: "Playground", icon: MessageSquare },
  { href: "/agents", label: "Agents", icon: Bot },
  { href: "/environments", label: "Environments", icon: Box },
  { href: "/triggers", label: "Triggers", icon: CalendarClock },
  { href: "/credentials", label: "Credentials", icon: KeyRound },
];

const CRASHED = (
  <Empty icon={Unplug} title="The console could not show this">
    <p>Reload the page. Your runs are not affected.</p>
  </Empty>
);

/** After Back or Forward, the browser puts the window where it was. */
let isReturning = false;
addEventListener("popstate", () => (isReturning = true));
addEventListener("pushState", () => (isReturning = false));

export function Layout({ session, children }: { session: Session; children: ReactNode }): ReactNode {
  const [location] = useLocation();
  const main = useRef<HTMLElement>(null);
  const leave = useMutation({ mutationFn: signOut });
  // A new turn of a chat, or another tab of an agent, is still the same page.
  const page = location.startsWith("/playground") ? "/playground" : location.split("/", 3).join("/");
  const shown = useRef(page);

  useLayoutEffect(() => {
    if (shown.current === page) return;
    shown.current = page;
    if (!isReturning) scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
  }, [page]);

  return (
    <div className="layout">
      <header className="sidebar">
        <a className="skip" href="#main">
          Skip to content
        </a>
        <Link className="brand" href="/runs">
          <img src={logo} alt="" width={24} height={24} /> Berth
        </Link>
        <nav aria-label="Sections">
          {SECTIONS.map(({ href, label, icon: Icon }) => (
            <Link key={href} href={href} aria-current={location.startsWith(href) ? "page" : undefined}>
              <Icon /> {label}
            </Link>
          ))}
        </nav>
        <div className="account">
          <span title={`Berth ${session.version}`}>
            <small>Project</small> {session.project}
          </span>
          <ThemeButton />
          <button
            type="button"
            className="quiet icon"
            aria-label="Sign out"
            title="Sign out"
            onClick={() => leave.mutate()}
          >
            <LogOut />
          </button>
        </div>
      </header>
      <main id="main" ref={main} tabIndex={-1}>
        <Problem error={leave.error} />
        <Boundary key={page} fallback={CRASHED}>
          {children}
        </Boundary>
      </main>
    </div>
  );
}
