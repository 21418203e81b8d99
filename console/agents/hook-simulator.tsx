import { useMutation } from "@tanstack/react-query";
import { ShieldCheck, ShieldOff, ShieldX } from "lucide-react";
import { type ReactNode, useState } from "react";
import { call, path } from "../api/http.ts";
import type { Simulation } from "../api/types.ts";
import { Verdicts } from "../runs/verdicts.tsx";
import { Code } from "../ui/code.tsx";
import { Field, Form } from "../ui/form.tsx";
import { Card, Lines } from "../ui/page.tsx";
import { Empty, Problem } from "../ui/states.tsx";

const example = (tool: string, args: object): { tool: string; args: string } => ({
  tool,
  args: JSON.stringify(args, null, 2),
});
const FIRST = example("code_execution", { code: "ls /workspace" });
const EXAMPLES = {
  "List a folder": FIRST,
  "Delete a folder": example("code_execution", { code: "rm -rf /workspace" }),
  "Write a file": example("write_file", { path: "/workspace/notes.md", content: "Hello" }),
  "Read a secret": example("read_file", { path: "/workspace/.env" }),
  "Fetch a page": example("url_context", { urls: ["https://example.com/"] }),
};

export function HookSimulator({ id, hooks }: { id: string; hooks: string[] }): ReactNode {
  const [draft, setDraft] = useState(FIRST);
  const simulate = useMutation({
    mutationFn: async () =>
      call<Simulation>("POST", path`/berth/v1/agents/${id}/hooks:simulate`, {
        tool: draft.tool.trim(),
        arguments: parse(draft.args),
      }),
  });
  function change(next: Partial<typeof draft>): void {
    setDraft({ ...draft, ...next });
    simulate.reset();
  }

  if (hooks.length === 0) {
    return (
      <Empty icon={ShieldOff} title="No hooks">
        <p>
          Nothing checks this agent's calls. Add a <code>hooks.json</code> to its folder, and deploy it again.
        </p>
      </Empty>
    );
  }
  return (
    <>
      <Card title="Rules">
        <Lines lines={hooks} none="" />
      </Card>
      <div className="pair">
        <Card title="Try a call">
          <p className="muted">The hooks really run, in a sandbox that is then thrown away. The tool does not.</p>
          <div className="row">
            {Object.entries(EXAMPLES).map(([label, values]) => (
              <button key={label} type="button" className="small" onClick={() => change(values)}>
                {label}
              </button>
            ))}
          </div>
          <Form onSubmit={() => simulate.mutate()} isBusy={simulate.isPending}>
            <Field label="Tool" hint="A built-in tool, or SERVER:TOOL for one from an MCP server.">
              <input
                className="mono"
                required
                spellCheck={false}
                value={draft.tool}
                onChange={(event) => change({ tool: event.target.value })}
              />
            </Field>
            <Field label="Arguments">
              <textarea
                className="mono"
                rows={5}
                spellCheck={false}
                value={draft.args}
                onChange={(event) => change({ args: event.target.value })}
              />
            </Field>
            <div className="row">
              <button type="submit" className="primary">
                Simulate
              </button>
            </div>
          </Form>
        </Card>
        <Card title="Verdict">
          <div className="stack" aria-live="polite">
            {simulate.isIdle && <p className="muted">Choose or type a call, then simulate it.</p>}
            {simulate.isPending && <p className="muted">Running the hooks…</p>}
            <Problem error={simulate.error} />
            {simulate.data && <Result {...simulate.data} />}
          </div>
        </Card>
      </div>
    </>
  );
}

function parse(text: string): unknown {
  try {
    return JSON.parse(text.trim() || "{}");
  } catch (error) {
    throw new Error(`The arguments must be a JSON object, such as {"code": "ls"}. ${(error as Error).message}`);
  }
}

function Result({ decision, rules, verdicts }: Simulation): ReactNode {
  const isDenied = decision === "deny";
  return (
    <>
      <p className={`decision ${isDenied ? "bad" : "good"}`}>
        {isDenied ? <ShieldX /> : <ShieldCheck />} {isDenied ? "Denied" : "Allowed"}
      </p>
      <Verdicts verdicts={verdicts} />
      <h3>{rules.length > 0 ? "Rules that match" : "No rule matches this tool"}</h3>
      {rules.map(({ group, phase, line, matcher, handlers, payload }) => (
        <div key={`${group} ${phase} ${line} ${matcher}`} className="stack tight">
          <p>
            <strong>{group}</strong>, {phase === "pre" ? "before" : "after"} <code>{matcher || "*"}</code>{" "}
            <span className="muted">hooks.json:{line}</span>
          </p>
          <Lines lines={handlers} none="" />
          <details>
            <summary>What the handlers get</summary>
            <Code text={JSON.stringify(payload, null, 2)} />
          </details>
        </div>
      ))}
    </>
  );
}
