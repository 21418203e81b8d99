import { CircleAlert, CornerDownRight, GitBranch, Play, Square } from "lucide-react";
import type { ReactNode } from "react";
import { call, path } from "../api/http.ts";
import { useAction } from "../api/queries.ts";
import { followUp, useFollowUps } from "../api/runs.ts";
import type { Environment, RunSummary, ToolCall } from "../api/types.ts";
import { Field, Form, MessageBox, textIn } from "../ui/form.tsx";
import { revealed } from "../ui/format.ts";
import { RunLink } from "../ui/links.tsx";
import { Card } from "../ui/page.tsx";
import { Problem } from "../ui/states.tsx";
import type { RunState } from "./timeline.ts";

interface Props {
  run: RunSummary;
  onStarted(run: RunSummary): void;
}

export function CancelButton({ id }: { id: string }): ReactNode {
  const cancel = useAction(() => call("POST", path`/v1beta/interactions/${id}/cancel`));
  return (
    <>
      <button type="button" disabled={cancel.isPending} onClick={() => cancel.mutate()}>
        <Square /> Cancel run
      </button>
      <Problem error={cancel.error} />
    </>
  );
}

/** Shows why a run stopped short, and how to go on. */
export function Ending({ state: { outcome, steps }, ...props }: Props & { state: RunState }): ReactNode {
  // The run's own client may go on at any moment, and a second answer would do the work twice.
  const isWaiting = outcome?.status === "incomplete" || outcome?.status === "requires_action";
  const [next] = useFollowUps(props.run, { poll: isWaiting });
  if (!outcome || outcome.status === "completed") return null;
  const requested = steps.flatMap((step) => (step.kind === "call" && step.state === "requested" ? [step.call] : []));
  return (
    <>
      {outcome.error && (
        <p className={`callout ${outcome.status === "failed" ? "bad" : "warn"}`}>
          <CircleAlert /> <span>{outcome.error.message}</span>
        </p>
      )}
      {next && (
        <p className="callout plain">
          <CornerDownRight />
          <span>
            The conversation went on in <RunLink id={next.id} />.
          </span>
        </p>
      )}
      {!next && outcome.status === "incomplete" && <ResumeForm {...props} />}
      {!next && outcome.status === "requires_action" && <AnswerForm {...props} calls={requested} />}
    </>
  );
}

function ResumeForm({ run, onStarted }: Props): ReactNode {
  const resume = useAction(
    (values: FormData) => followUp(run.id, { input: "continue", max_total_tokens: Number(values.get("budget")) }),
    onStarted,
  );
  return (
    <Card title="Resume">
      <p className="muted">The run goes on from where it paused, with its files and its conversation.</p>
      <Form className="row bottom" onSubmit={resume.mutate} isBusy={resume.isPending}>
        <Field label="New budget in tokens">
          <input name="budget" type="number" min={1} required defaultValue={run.budget} />
        </Field>
        <button type="submit" className="primary">
          <Play /> Resume
        </button>
      </Form>
      <Problem error={resume.error} />
    </Card>
  );
}

function AnswerForm({ run, onStarted, calls }: Props & { calls: ToolCall[] }): ReactNode {
  const answer = useAction((values: FormData) => {
    const input = calls.map(({ id }) => ({
      type: "function_result",
      call_id: id,
      result: textIn(values, id),
      is_error: values.has(`${id} failed`),
    }));
    return followUp(run.id, { input });
  }, onStarted);
  return (
    <Card title="The agent is waiting for an answer">
      <Form onSubmit={answer.mutate} isBusy={answer.isPending}>
        {calls.map(({ id, name, arguments: args }) => (
          <div key={id} className="stack tight">
            <Field
              label={`Result of ${name}`}
              hint={<span className="mono clamp">{revealed(JSON.stringify(args))}</span>}
            >
              <textarea name={id} className="mono" rows={3} required placeholder="Text or JSON" />
            </Field>
            <label className="check">
              <input type="checkbox" name={`${id} failed`} /> The call failed
            </label>
          </div>
        ))}
        <Problem error={answer.error} />
        <div className="row">
          <button type="submit" className="primary">
            Send {calls.length > 1 ? "results" : "result"}
          </button>
        </div>
      </Form>
    </Card>
  );
}

export function ContinueForm({ run, onStarted }: Props): ReactNode {
  const start = useAction(async (values: FormData) => {
    const input = textIn(values, "message");
    if (!values.has("branch")) return followUp(run.id, { input });
    const fork = await call<Environment>("POST", "/v1beta/environments", { from_environment: run.environment_id });
    return followUp(run.id, { input, environment: fork.id }).catch(async (error) => {
      await call("DELETE", path`/v1beta/environments/${fork.id}`);
      throw error;
    });
  }, onStarted);
  return (
    <Form className="composer" onSubmit={start.mutate} isBusy={start.isPending}>
      <MessageBox placeholder="Ask a follow-up…" />
      <Problem error={start.error} />
      <div className="row end">
        <small className="grow">A branch works in a copy of the files as they are now.</small>
        <button type="submit" name="branch">
          <GitBranch /> Branch
        </button>
        <button type="submit" className="primary">
          Continue
        </button>
      </div>
    </Form>
  );
}
