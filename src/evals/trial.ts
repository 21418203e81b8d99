import type { AgentFolder } from "../bundle/agent-folder.ts";
import { sha256 } from "../bundle/summary.ts";
import type { Model } from "../models/model.ts";
import { observed, replayOf } from "../models/recording.ts";
import { textOf } from "../protocol/conversation.ts";
import { messageOf } from "../protocol/errors.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { ask } from "./ask.ts";
import { conductOf, earlierAnswers, failedCalls } from "./checks/conduct.ts";
import { commandProblems, type Evidence, observedProblems } from "./checks/expect.ts";
import { type Contents, contentsAt, watchedPaths } from "./checks/files.ts";
import { JUDGE_INSTRUCTION, judgementOf, judgeQuestion } from "./checks/rubric.ts";
import { quoted, textProblems } from "./checks/text.ts";
import type { Scenario } from "./format/case.ts";
import type { Expectations } from "./format/expectations.ts";
import { type Take, takeKey } from "./recordings.ts";
import { notRun, type Trial } from "./result.ts";
import { readFixtures } from "./stage/fixtures.ts";
import type { Stages } from "./stage/stages.ts";

/** A case's own expectations have no name. */
export interface Rule {
  name?: string;
  expect: Expectations;
}

export interface Bench {
  agent: AgentFolder;
  agentKey: string;
  testsFolder: string;
  stages: Stages;
  /** A replay has none. */
  models?: { agent: Model; judge: Model };
  signal: AbortSignal;
}

class Stale extends Error {}

/** Runs a scenario once, with the model or from a recording, and checks the rules. Only a stop makes it reject. */
export async function runTrial(
  bench: Bench,
  scenario: Scenario,
  rules: Rule[],
  replayed?: Take,
): Promise<{ trial: Trial; take?: Take }> {
  try {
    const staged = await readFixtures(scenario, bench.testsFolder);
    const key = takeKey(bench.agentKey, staged);
    if (replayed && replayed.key !== key) throw new Stale("It was recorded for other instructions, skills or inputs.");
    const take: Take = replayed ?? { key, model: bench.models?.agent.name ?? "", turns: [] };
    const source = bench.models
      ? observed(bench.models.agent, (turn) => void take.turns.push(turn))
      : replayOf(take, "of this case");
    let wasAsked = false;
    const model: Model = {
      ...source,
      stream(...call) {
        wasAsked = true;
        return source.stream(...call);
      },
    };

    const before = async (sandbox: Sandbox): Promise<Map<string, Contents>> => {
      const [problem] = await commandProblems(staged.setup, sandbox, bench.signal);
      if (problem) throw new Error(`In "setup", ${problem}`);
      const paths = new Set(rules.flatMap(({ expect }) => watchedPaths(expect)));
      return new Map(
        await Promise.all([...paths].map(async (path) => [path, await contentsAt(sandbox, path)] as const)),
      );
    };
    const trial = await bench.stages.use((stage) =>
      stage.play(
        staged,
        model,
        {
          before,
          after: (sandbox, performance, before) =>
            assess(bench, scenario, rules, take, {
              ...performance,
              sandbox,
              before,
              conduct: conductOf(performance.events),
              wasAsked,
            }),
        },
        bench.signal,
      ),
    );
    if (bench.models) {
      const places = failedCalls(trial.trace).map(({ place }) => place);
      if (places.length > 0) take.failed_calls = places;
    } else if (trial.verdict === "passed") checkCalls(trial, take, rules);
    return { trial, take };
  } catch (error) {
    bench.signal.throwIfAborted();
    if (error instanceof Stale) return { trial: notRun("stale", `${error.message} Record it again with --record.`) };
    return { trial: notRun("error", messageOf(error)) };
  }
}

/** The recorded turns go on as if each call had worked, so after a new error their answer proves nothing. */
function checkCalls({ trace }: Trial, { failed_calls = [] }: Take, rules: Rule[]): void {
  const expectsDenials = rules.some(({ expect }) => expect.denials?.min);
  const isExpected = (id: string): boolean =>
    expectsDenials && trace.some((event) => event.type === "hook" && event.decision === "deny" && event.call_id === id);
  const broken = failedCalls(trace).find(({ place, call }) => !failed_calls.includes(place) && !isExpected(call.id));
  if (!broken) return;
  const { name, arguments: args, id } = broken.call;
  const output = trace.flatMap((event) =>
    event.type === "tool_result" && event.result.call_id === id ? event.result.content : [],
  );
  throw new Stale(
    `The call ${name} ${quoted(String(args.code ?? JSON.stringify(args)))} worked when it was recorded, and fails now: ${quoted(textOf(output))}. Is that meant?`,
  );
}

async function assess(bench: Bench, scenario: Scenario, rules: Rule[], take: Take, evidence: Evidence): Promise<Trial> {
  const { conduct, events: trace, sandbox } = evidence;
  const trial: Trial = { verdict: "passed", failures: [], judgements: [], conduct, trace };
  const { status, error } = conduct.outcome;
  // Only a refusal to start is the agent's own doing. An outage, or the token cap, must not pass for one.
  const isRefusal = !evidence.wasAsked && rules.some(({ expect }) => expect.status === "failed");
  if (status === "failed" && !isRefusal) {
    return { ...trial, verdict: "error", error: error?.message };
  }
  const note = ({ name }: Rule, problems: string[]): void => {
    for (const message of problems) trial.failures.push({ invariant: name, message });
  };
  // Commands come last, since they may change the files that the rest look at.
  for (const rule of rules) {
    note(rule, await observedProblems(rule.expect, evidence));
    for (const [index, answer] of (rule.name ? earlierAnswers(trace) : []).entries()) {
      note(
        rule,
        textProblems(answer, rule.expect.answer ?? {}).map((problem) => `the answer of turn ${index + 1} ${problem}`),
      );
    }
    const { rubric } = rule.expect;
    if (!rubric) continue;
    const { judge, reply } = await judged(bench, take, await judgeQuestion(rubric, scenario.turns, evidence));
    const judgement = judgementOf(reply);
    trial.judgements.push({ ...judgement, rubric: rubric.text, judge });
    if (!judgement.passed) note(rule, [`the rubric is not met (model-judged): ${judgement.reason}`]);
  }
  for (const rule of rules) note(rule, await commandProblems(rule.expect.check, sandbox, bench.signal));
  return { ...trial, verdict: trial.failures.length > 0 ? "failed" : "passed" };
}

async function judged(
  { models, signal }: Bench,
  take: Take,
  question: string,
): Promise<{ judge: string; reply: string }> {
  const key = sha256(question).slice(0, 32);
  if (models) {
    const reply = await ask(models.judge, JUDGE_INSTRUCTION, question, signal);
    take.judged = { ...take.judged, [key]: { judge: models.judge.name, reply } };
  }
  const known = take.judged?.[key];
  if (known) return known;
  throw new Stale("The rubric, or the work that it judges, is not what was recorded.");
}
