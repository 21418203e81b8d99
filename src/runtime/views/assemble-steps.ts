import type { Step } from "../../protocol/steps.ts";
import type { StepEvent, Typed } from "../../protocol/stream.ts";

/** Builds `steps` from the stream's own events, as a client would, so that the two cannot disagree. */
export class StepAssembler {
  private readonly drafts: Typed[] = [];
  private text = "";

  get steps(): Step[] {
    return this.drafts as Step[];
  }

  add(event: StepEvent): void {
    if (event.event_type === "step.start") {
      this.drafts.push({ ...event.step });
      this.text = "";
      return;
    }
    const step = this.drafts[event.index] as Typed;
    if (event.event_type === "step.delta") Object.assign(step, this.membersFrom(event.delta));
    else if (event.abandoned)
      Object.assign(step, { abandoned: true, [step.type === "thought" ? "summary" : "content"]: [] });
  }

  private membersFrom({ type, ...members }: Typed): object {
    switch (type) {
      case "text":
        this.text += members.text;
        return { content: [{ type: "text", text: this.text }] };
      case "thought_summary":
        this.text += (members.content as Typed).text;
        return { summary: [{ type: "text", text: this.text }] };
      case "arguments_delta":
        return { arguments: JSON.parse(members.arguments as string) };
      default:
        return members;
    }
  }
}
