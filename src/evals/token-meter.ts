import { type Meter, type Model, ModelError } from "../models/model.ts";
import { costOf, type TokenUsage } from "../protocol/conversation.ts";

/** All the models of a test run share one cap. Calls count against it while they stream, however they end. */
export class TokenMeter {
  spent = 0;

  constructor(private readonly cap: number) {}

  metered(model: Model): Model {
    const total = this;
    return {
      name: model.name,
      contextWindow: model.contextWindow,
      servedWindow: model.servedWindow?.bind(model),
      async *stream(request, signal, runMeter) {
        let counted = 0;
        const count = (soFar: TokenUsage): void => {
          total.spent += costOf(soFar) - counted;
          counted = costOf(soFar);
        };
        const meter: Meter = {
          async begin(input) {
            total.check();
            const limit = await runMeter?.begin(input);
            count(input);
            return limit ?? total.cap;
          },
          async update(soFar) {
            count(soFar);
            return (await runMeter?.update(soFar)) !== false && total.spent < total.cap;
          },
        };
        total.check();
        for await (const chunk of model.stream(request, signal, meter)) {
          if (chunk.type === "reply") count(chunk.reply.usage);
          // A reply that the cap cut short says nothing about the agent.
          if (chunk.type === "reply" && chunk.reply.truncated) total.check();
          if (chunk.type === "retry") {
            count(chunk.usage);
            counted = 0;
          }
          yield chunk;
        }
      },
    };
  }

  private check(): void {
    if (this.spent < this.cap) return;
    throw new ModelError("quota_exceeded", `The tests have used their ${this.cap} tokens. Raise --max-tokens.`);
  }
}
