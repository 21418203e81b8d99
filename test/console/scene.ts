import { setTimeout as sleep } from "node:timers/promises";
import { scriptedModel } from "../../src/models/scripted.ts";
import { startOrigin } from "../support/origin.ts";
import { inline, startServer } from "../support/server.ts";

const INSTRUCTIONS = `# Maintainer

You keep the **orders** service healthy.

1. Reproduce a failure before you change anything.
2. Make the smallest fix, and run the tests again.
`;
const SKILL = `---
name: release-notes
description: Write release notes from the changes in the workspace.
---
Group changes under **Added** and **Fixed**. Give each one line.
`;
const GATE = `import json, sys
if "rm -rf" in json.load(sys.stdin)["tool_call"]["args"]["code"]:
    print(json.dumps({"decision": "deny", "reason": "Delete files one by one."}))
`;
const HOOKS = {
  guard: {
    pre_tool_execution: [
      { matcher: "code_execution", hooks: [{ type: "command", command: "python3 /.agents/hooks/gate.py" }] },
    ],
  },
};
const CHART = `<svg xmlns="http://www.w3.org/2000/svg" width="240" height="120"><path fill="#1b8794" d="M20 120V70h50v50zm75 0V40h50v80zm75 0V15h50v105z"/></svg>`;
const CHECK = `from orders import total
got = total([1000, 550], discount=10)
print("ok" if got == 1395 else f"FAIL: a 10% discount on 1550 gave {got}, not 1395")
`;

function maintainer(instructions, hosts) {
  return {
    description: "Finds, fixes and explains failing tests.",
    base_environment: {
      network: { allowlist: hosts.map((domain) => ({ domain })) },
      sources: [
        inline("/.agents/AGENTS.md", instructions),
        inline("/.agents/skills/release-notes/SKILL.md", SKILL),
        inline("/.agents/hooks.json", JSON.stringify(HOOKS, null, 2)),
        inline("/.agents/hooks/gate.py", GATE),
        inline("/workspace/orders.py", "def total(prices, discount=0):\n    return sum(prices) - discount\n"),
        inline("/workspace/check.py", CHECK),
        inline(
          "/workspace/README.md",
          "# Orders\n\nPrices are in **cents**.\n\n| Script | Does |\n|-|-|\n| `check.py` | Tests the totals |\n",
        ),
        inline("/workspace/reports/sales.svg", CHART),
      ],
    },
  };
}

const command = (code) => ({ name: "code_execution", arguments: { code } });
const FIX = [
  { calls: [command("python3 /workspace/check.py")] },
  {
    thought: "The discount is taken off as cents, but it is a percentage.",
    calls: [
      {
        name: "edit_file",
        arguments: {
          path: "/workspace/orders.py",
          old_text: "def total(prices, discount=0):\n    return sum(prices) - discount",
          new_text: "def total(prices, discount=0):\n    return sum(prices) * (100 - discount) // 100",
        },
      },
    ],
  },
  { calls: [command("rm -rf /workspace/__pycache__")] },
  { calls: [command("python3 /workspace/check.py; curl -sf https://{metrics,ci}.test/")] },
  "Fixed. `total()` took the discount off as cents; it now takes a **percentage**, and the check passes.",
];

export const WEATHER = [{ type: "function", name: "get_weather", parameters: { type: "object" } }];

/** A real server with something to show in every view. Its runs really ran; only the model is scripted. */
export async function startScene() {
  const held = [];
  const site = await startOrigin(["ci.test", "metrics.test"], ({ url }, response) =>
    url === "/hold" ? held.push(response) : response.end("build queued\n"),
  );
  /** Answers the next request for https://ci.test/hold, which waits until then. */
  async function release(text) {
    while (held.length === 0) await sleep(25);
    held.shift().end(text);
  }
  const server = await startServer({ egressHosts: site.hosts.join(",") });
  async function must(path, body, method) {
    const answer = await server.call(path, { body, method });
    if (answer.http !== 200) throw new Error(`${path}: ${answer.error.message}`);
    return answer;
  }
  await must("/agents", { id: "maintainer", base_agent: "berth", ...maintainer(INSTRUCTIONS, ["docs.test"]) });
  await must(
    "/agents/maintainer",
    maintainer(`${INSTRUCTIONS}3. Say what you changed, and why.\n`, ["docs.test", "ci.test"]),
    "PATCH",
  );
  await must("/credentials", { id: "ci-token", type: "bearer_token", token: "scene-token-value" });
  const trigger = await must("/triggers", {
    display_name: "Morning check",
    schedule: "30 9 * * mon-fri",
    time_zone: "Europe/Oslo",
    interaction: { agent: "maintainer", input: "$ python3 /workspace/check.py" },
  });
  await must(`/triggers/${trigger.id}/executions`, {});
  const paused = await server.run("$ ls /usr", { agent_config: { max_total_tokens: 10 } });
  const waiting = await server.run('! get_weather {"city": "Oslo"}', { tools: WEATHER });
  while ((await must(`/triggers/${trigger.id}/executions`)).trigger_executions[0].status === "in_progress") {
    await sleep(25);
  }

  server.use(scriptedModel(FIX));
  const fix = await server.run("The discount check fails. Find out why, and fix it.", {
    agent: "maintainer",
    agent_config: { max_total_tokens: 20_000 },
  });
  server.use();

  const files = `/environments/${fix.environment_id}`;
  /** Each view's URL, and a text that shows that it has loaded. */
  const views = {
    runs: ["/runs", "The discount check fails"],
    run: [`/runs/${fix.id}`, "Delete files one by one"],
    "paused run": [`/runs/${paused.id}`, "New budget in tokens"],
    "waiting run": [`/runs/${waiting.id}`, "Result of get_weather"],
    playground: ["/playground?agent=maintainer", "Finds, fixes"],
    chat: [`/playground/${fix.id}`, "the check passes"],
    agents: ["/agents", "Finds, fixes"],
    agent: ["/agents/maintainer", "Reproduce a failure"],
    skills: ["/agents/maintainer/skills", "Give each one line"],
    hooks: ["/agents/maintainer/hooks", "Try a call"],
    versions: ["/agents/maintainer/versions", "Needs review"],
    environments: ["/environments", "Held by"],
    files: [files, "orders.py"],
    text: [`${files}?path=/workspace/orders.py`, "100 - discount"],
    markdown: [`${files}?path=/workspace/README.md`, "Tests the totals"],
    image: [`${files}?path=/workspace/reports/sales.svg`, "Show source"],
    triggers: ["/triggers", "Morning check"],
    trigger: [`/triggers/${trigger.id}`, "In the time zone"],
    credentials: ["/credentials", "ci-token"],
    "missing run": ["/runs/nothing", "Back to runs"],
    "missing page": ["/nowhere", "There is no such page"],
  };
  return { server, views, fix, trigger, release, close: () => Promise.all([server.close(), site.close()]) };
}

export async function openView(page, [url, text]) {
  await page.goto(url);
  await page.getByText(text).first().waitFor();
  await page.waitForFunction(
    () =>
      !document.querySelector(".loading") &&
      document.fonts.status === "loaded" &&
      [...document.images].every((image) => image.complete),
  );
}
