import { ImageOff } from "lucide-react";
import { memo, type ReactNode } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";
import { revealed } from "./format.ts";
import { Boundary } from "./states.tsx";

/** Some texts cost the parser time that grows with the square of their length. These are shown as they are. */
export const MAX_LENGTH = 100_000;
export const MAX_MARKS = 5000;
export const MAX_NESTING = 31;
const DEEPLY_NESTED = new RegExp(
  String.raw`^[ \t]*(?:(?:>|[-+*][ \t]|\d{1,9}[.)][ \t])[ \t]*){${MAX_NESTING + 1}}`,
  "m",
);

function isCostly(text: string): boolean {
  return text.length > MAX_LENGTH || (text.match(/[*_~[\]]/g)?.length ?? 0) > MAX_MARKS || DEEPLY_NESTED.test(text);
}

/** A heading takes its place under the page's own, whatever its level. */
const heading =
  (size: number) =>
  ({ children }: { children?: ReactNode }): ReactNode => <h2 className={`size-${size}`}>{children}</h2>;

const COMPONENTS: Components = {
  a: ({ href, children }) =>
    href ? (
      <a href={href} title={href} target="_blank" rel="noreferrer nofollow">
        {children}
      </a>
    ) : (
      children
    ),
  // Loading an image would send whatever the model put in its URL.
  img: ({ alt }) => (
    <span className="no-image">
      <ImageOff /> Image not loaded{alt && `: ${alt}`}
    </span>
  ),
  code: ({ children }) => <code>{revealed(String(children ?? ""))}</code>,
  input: ({ checked }) => (checked ? "☑" : "☐"),
  h1: heading(1),
  h2: heading(2),
  h3: heading(3),
  h4: heading(3),
  h5: heading(3),
  h6: heading(3),
};

function outsideUrl(url: string): string | undefined {
  return /^(https?:\/\/|mailto:)/i.test(url) ? url : undefined;
}

/** Renders untrusted text. HTML in it is shown as text. */
export const Markdown = memo(function Markdown({ text }: { text: string }): ReactNode {
  const verbatim = <div className="verbatim">{text}</div>;
  if (isCostly(text)) return verbatim;
  return (
    <Boundary fallback={verbatim}>
      <div className="markdown">
        <ReactMarkdown remarkPlugins={[remarkGfm]} components={COMPONENTS} urlTransform={outsideUrl}>
          {text}
        </ReactMarkdown>
      </div>
    </Boundary>
  );
});
