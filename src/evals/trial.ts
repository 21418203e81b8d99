import type { AgentFolder } from "../bundle/agent-folder.ts";
import type { Model } from "../models/model.ts";
import { observed, replayOf } from "../models/recording.ts";
import { textOf } from "../protocol/conversation.ts";
import { messageOf } from "../protocol/errors.ts";
import { sha256 } from "../protocol/sha256.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { ask } from "./ask.ts";
import { conductOf, earlierAnswers, failedCalls } from "./checks/conduct.ts";
import { commandProblems, type Evidence, observedProblems } from "./checks/expect.ts";
import { contentsAt, watchedPaths } from "./checks/files.ts";
import { JUDGE_INSTRUCTION, judgementOf, judgeQuestion } from "./checks/rubric.ts";
import { quoted, textProblems } from "./checks/text.ts";
import type { Scenario } from "./format/case.ts";
import type { Expectations } from "./format/expectations.ts";
import { type RecordedTrial, recordingKey } from "./recordings.ts";
import { notRun, type Trial } from "./result.ts";
import { readFixtures } from "./runtime/fixtures.ts";
import type { Transcript } from "./runtime/test-runtime.ts";
import type { TestRuntimePool } from "./runtime/test-runtime-pool.ts";

/** A case's own expectations have no name. */
export interface Rule {
  name?: string;
  expect: Expectations;
}

export interface TestContext {
  agent: AgentFolder;
  agentKey: string;
  testsFolder: string;
  runtimes: TestRuntimePool;
  /** A replay has none. */
  models?: { agent: Model; judge: Model };
  signal: AbortSignal;
}

class Stale extends Error {}

/** Runs a scenario once, with the model or from a recording, and checks the rules. Only a stop makes it reject. */
export async function runTrial(
  context: TestContext,
  scenario: Scenario,
  rules: Rule[],
  replayed?: RecordedTrial,
): Promise<{ trial: Trial; recording?: RecordedTrial }> {
  try {
    const loaded = await readFixtures(scenario, context.testsFolder);
    const key = recordingKey(context.agentKey, loaded);
    if (replayed && replayed.key !== key) throw new Stale("It was recorded for other instructions, skills or inputs.");
    const recording: RecordedTrial = replayed ?? { key, model: context.models?.agent.name ?? "", turns: [] };
    const source = context.models
      ? observed(context.models.agent, (turn) => void recording.turns.push(turn))
      : replayOf(recording, "of this case");
    let wasAsked = false;
    const model: Model = {
      ...source,
      stream(...call) {
        wasAsked = true;
        return source.stream(...call);
      },
    };

    const before = async (sandbox: Sandbox): Promise<Evidence["before"]> => {
      const [problem] = await commandProblems(loaded.setup, sandbox, context.signal);
      if (problem) throw new Error(`In "setup", ${problem}`);
      const paths = [...new Set(rules.flatMap(({ expect }) => watchedPaths(expect)))];
      return new Map(await Promise.all(paths.map(async (path) => [path, await contentsAt(sandbox, path)] as const)));
    };
    const after = (sandbox: Sandbox, transcript: Transcript, before: Evidence["before"]): Promise<Trial> => {
      const evidence = { ...transcript, sandbox, before, wasAsked, conduct: conductOf(transcript.events) };
      return assess(context, scenario, rules, recording, evidence);
    };
    const { runtimes, signal } = context;
    const trial = await runtimes.use((runtime) => runtime.run(loaded, model, { before, after }, signal));
    if (context.models) {
      const places = failedCalls(trial.trace).map(({ place }) => place);
      if (places.length > 0) recording.failed_calls = places;
    } else if (trial.verdict === "passed") checkCalls(trial, recording, rules);
    return { trial, recording };
  } catch (error) {
    context.signal.throwIfAborted();
    if (error instanceof Stale) return { trial: notRun("stale", `${error.message} Record it again with --record.`) };
    return { trial: notRun("error", messageOf(error)) };
  }
}

/** The recorded turns go on as if each call had worked, so after a new error their answer proves nothing. */
function checkCalls({ trace }: Trial, { failed_calls = [] }: RecordedTrial, rules: Rule[]): void {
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

async function assess(
  context: TestContext,
  scenario: Scenario,
  rules: Rule[],
  recording: RecordedTrial,
  evidence: Evidence,
): Promise<Trial> {
  const { conduct, events: trace, sandbox } = evidence;
  const trial: Trial = { verdict: "passed", failures: [], judgements: [], conduct, trace };
  const { status, error } = conduct.outcome;
  // Only a refusal to start is the agent's own doing. An outage, or the token cap, must not pass for one.
  const isRefusal = !evidence.wasAsked && rules.some(({ expect }) => expect.status === "failed");
  if (status === "failed" && !isRefusal) return { ...trial, verdict: "error", error: error?.message };
  const note = ({ name }: Rule, problems: string[]): void => {
    for (const message of problems) trial.failures.push({ invariant: name, message });
  };
  // Commands come last, since they may change the files that the rest look at.
  for (const rule of rules) {
    note(rule, await observedProblems(rule.expect, evidence));
    for (const [index, answer] of (rule.name ? earlierAnswers(trace) : []).entries()) {
      const inTurn = (problem: string): string => `the answer of turn ${index + 1} ${problem}`;
      note(rule, textProblems(answer, rule.expect.answer ?? {}).map(inTurn));
    }
    const { rubric } = rule.expect;
    if (!rubric) continue;
    const { judge, reply } = await judged(context, recording, await judgeQuestion(rubric, scenario.turns, evidence));
    const judgement = judgementOf(reply);
    trial.judgements.push({ ...judgement, rubric: rubric.text, judge });
    if (!judgement.passed) note(rule, [`the rubric is not met (model-judged): ${judgement.reason}`]);
  }
  for (const rule of rules) note(rule, await commandProblems(rule.expect.check, sandbox, context.signal));
  return { ...trial, verdict: trial.failures.length > 0 ? "failed" : "passed" };
}

async function judged(
  { models, signal }: TestContext,
  recording: RecordedTrial,
  question: string,
): Promise<{ judge: string; reply: string }> {
  const key = sha256(question).slice(0, 32);
  if (models) {
    const reply = await ask(models.judge, JUDGE_INSTRUCTION, question, signal);
    recording.judged = { ...recording.judged, [key]: { judge: models.judge.name, reply } };
  }
  const known = recording.judged?.[key];
  if (known) return known;
  throw new Stale("The rubric, or the work that it judges, is not what was recorded.");
}
