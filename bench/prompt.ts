import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { scriptedModel } from "../src/models/scripted.ts";
import { inline, type startServer } from "../test/support/server.ts";
import type { Figure } from "./measure.ts";

/** For an agent with one tiny skill, so that `use_skill` and the catalogue's heading count too. */
export async function promptFigures(server: Awaited<ReturnType<typeof startServer>>): Promise<Figure[]> {
  const model = server.use(scriptedModel(["done"]));
  await server.run("go", { environment: { sources: [inline(".agents/skills/a/SKILL.md", "A.")] } });
  const [{ system, tools }] = model.requests;
  const tokens = countTokens(system) + countTokens(JSON.stringify(tools));
  return [{ measure: "Berth's own prompt and tools", result: `${tokens} tokens (o200k_base)`, aim: "1,500 tokens" }];
}
