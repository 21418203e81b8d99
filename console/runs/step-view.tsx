import { Brain, FoldVertical, Globe, Info, type LucideIcon, MessageSquareText, UserRound } from "lucide-react";
import { Fragment, memo, type ReactNode, useMemo } from "react";
import type { Part } from "../api/types.ts";
import { Badge } from "../ui/badge.tsx";
import { Code } from "../ui/code.tsx";
import { compact, duration, revealed, whole } from "../ui/format.ts";
import { Markdown } from "../ui/markdown.tsx";
import { describeCall, textOf } from "./call-text.ts";
import { type CallStep, isDenial, type Step, tokensOf } from "./timeline.ts";
import { TrafficList } from "./traffic-list.tsx";
import { Verdicts } from "./verdicts.tsx";

export const StepView = memo(function StepView({ step, hasEnded }: { step: Step; hasEnded: boolean }): ReactNode {
  switch (step.kind) {
    case "input":
      return (
        <Frame step={step} icon={UserRound} label="User">
          {step.results.map(({ call_id, name, content }) => (
            <Fragment key={call_id}>
              <p className="muted">
                The result of <code>{name}</code>
              </p>
              <Code text={textOf(content)} />
            </Fragment>
          ))}
          {textOf(step.content) && <Code className="prose" text={textOf(step.content)} />}
          <Images parts={step.content} />
        </Frame>
      );
    case "thought":
      return (
        <Frame step={step} icon={Brain} label="Thought">
          <Markdown text={step.text} />
        </Frame>
      );
    case "text":
      return (
        <Frame step={step} icon={MessageSquareText} label="Agent">
          <Markdown text={step.text} />
        </Frame>
      );
    case "call":
      return <CallView step={step} hasEnded={hasEnded} />;
    case "network":
      return (
        <Frame step={step} icon={Globe} label="Network" subject="outside any call">
          <TrafficList traffic={step.traffic} withReasons />
        </Frame>
      );
    case "compaction":
      return (
        <Frame step={step} icon={FoldVertical} label="Compaction">
          <details>
            <summary>
              From about {whole(step.before)} tokens to {whole(step.after)}. Read the summary
            </summary>
            <Markdown text={step.summary} />
          </details>
        </Frame>
      );
    case "notice":
      return (
        <Frame step={step} icon={Info} label={step.label}>
          <p className="muted">{step.text}</p>
        </Frame>
      );
  }
});

interface FrameProps {
  step: Step;
  icon: LucideIcon;
  label: string;
  subject?: string;
  badge?: ReactNode;
  children: ReactNode;
}

function Frame({
  step: { kind, usage, modelMs, ms, at },
  icon: Icon,
  label,
  subject,
  badge,
  children,
}: FrameProps): ReactNode {
  const split =
    usage &&
    `The model call: ${usage.input} in (${usage.cached} cached), ${usage.output} out, ${usage.thought} thinking`;
  return (
    <div className={`step ${kind}`}>
      <span className="step-icon">
        <Icon />
      </span>
      <div className="step-head">
        <strong>{label}</strong>
        {subject && <span className="mono subject">{revealed(subject)}</span>}
        {badge}
        <span className="step-cost">
          {usage && (
            <span title={split}>
              {compact(tokensOf(usage))} tokens{modelMs !== undefined && ` in ${duration(modelMs)}`}
            </span>
          )}
          {ms !== undefined && <span title={new Date(at).toLocaleTimeString("en-GB")}>took {duration(ms)}</span>}
        </span>
      </div>
      <div className="step-body">{children}</div>
    </div>
  );
}

function CallView({ step, hasEnded }: { step: CallStep; hasEnded: boolean }): ReactNode {
  const { call, result, hooks, traffic } = step;
  const { code, diff, isQuiet, ...head } = useMemo(() => describeCall(call), [call]);
  // The result of a denied call only repeats the verdict.
  const text = result && !hooks.some(isDenial) && textOf(result.content);
  const output = text && <Code className="output" text={text} />;
  const isFolded = isQuiet && !result?.is_error;
  return (
    <Frame step={step} {...head} badge={badgeOf(step, hasEnded)}>
      {(code || diff || (output && !isFolded)) && (
        <div className="joined">
          {code && <Code text={code} />}
          {diff && <Code text={diff} isDiff />}
          {!isFolded && output}
        </div>
      )}
      {isFolded && !diff && output && (
        <details>
          <summary>Result</summary>
          {output}
        </details>
      )}
      <Images parts={result?.content ?? []} />
      <Verdicts verdicts={hooks} />
      {traffic.length > 0 && <TrafficList traffic={traffic} withReasons />}
    </Frame>
  );
}

function badgeOf({ state, result, hooks }: CallStep, hasEnded: boolean): ReactNode {
  if (hooks.some(isDenial)) return <Badge tone="bad">Denied</Badge>;
  if (state === "ended") return result?.is_error && <Badge tone="warn">Failed</Badge>;
  if (state === "requested") return <Badge tone="warn">Asks the client</Badge>;
  if (hasEnded) return <Badge tone="plain">{state === "running" ? "Outcome unknown" : "Not run"}</Badge>;
  return state === "running" ? <Badge tone="busy">Running</Badge> : <Badge tone="plain">Waiting</Badge>;
}

function Images({ parts }: { parts: Part[] }): ReactNode {
  return parts.map(
    (part, index) =>
      part.type === "image" && (
        <img
          // biome-ignore lint/suspicious/noArrayIndexKey: parts never move
          key={index}
          className="picture"
          alt="What the model was shown"
          src={`data:${part.mime_type};base64,${part.data}`}
        />
      ),
  );
}
