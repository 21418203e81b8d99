import { type Model, ModelError } from "../models/model.ts";
import { costOf } from "../protocol/conversation.ts";

/** One cap for all the models of a test run. Each call under way can pass it by its own cost. */
export class TokenMeter {
  spent = 0;

  constructor(private readonly cap: number) {}

  metered(model: Model): Model {
    const meter = this;
    return {
      name: model.name,
      contextWindow: model.contextWindow,
      async *stream(request, signal) {
        if (meter.spent >= meter.cap) {
          throw new ModelError("quota_exceeded", `The tests have used their ${meter.cap} tokens. Raise --max-tokens.`);
        }
        for await (const chunk of model.stream(request, signal)) {
          if (chunk.type === "retry") meter.spent += costOf(chunk.usage);
          if (chunk.type === "reply") meter.spent += costOf(chunk.reply.usage);
          yield chunk;
        }
      },
    };
  }
}
