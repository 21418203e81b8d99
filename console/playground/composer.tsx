import { ArrowUp, Paperclip, X } from "lucide-react";
import { type ReactNode, useRef, useState } from "react";
import { useAction } from "../api/queries.ts";
import { CancelButton } from "../runs/run-controls.tsx";
import { Form, MessageBox } from "../ui/form.tsx";
import { bytes } from "../ui/format.ts";
import { Problem } from "../ui/states.tsx";
import { startTurn, type TurnRequest } from "./start-turn.ts";

interface Props extends Omit<TurnRequest, "text" | "files"> {
  isReady: boolean;
  onStarted(run: { id: string }): void;
}

export function Composer({ isReady, onStarted, ...target }: Props): ReactNode {
  const [text, setText] = useState("");
  const [files, setFiles] = useState<File[]>([]);
  const picker = useRef<HTMLInputElement>(null);
  const start = useAction(startTurn, (run) => {
    setText("");
    setFiles([]);
    onStarted(run);
  });
  const running = target.previous?.status === "in_progress" ? target.previous.id : undefined;

  function attach(input: HTMLInputElement): void {
    setFiles([...new Map([...files, ...(input.files ?? [])].map((file) => [file.name, file])).values()]);
    input.value = "";
  }

  return (
    <Form
      className="composer docked"
      isBusy={start.isPending}
      onSubmit={() => isReady && !running && start.mutate({ ...target, text, files })}
    >
      <MessageBox
        placeholder={target.previous ? "Reply…" : "Give the agent a task…"}
        value={text}
        onChange={(event) => setText(event.target.value)}
      />
      {files.length > 0 && (
        <ul className="row" aria-label="Attached files">
          {files.map((file) => (
            <li key={file.name} className="chip">
              {file.name} <span className="muted">{bytes(file.size)}</span>
              <button
                type="button"
                className="quiet icon"
                aria-label={`Remove ${file.name}`}
                onClick={() => setFiles(files.filter((other) => other !== file))}
              >
                <X />
              </button>
            </li>
          ))}
        </ul>
      )}
      <Problem error={start.error} />
      <div className="row">
        <input ref={picker} type="file" multiple hidden onChange={(event) => attach(event.target)} />
        <button type="button" className="quiet" onClick={() => picker.current?.click()}>
          <Paperclip /> Attach files
        </button>
        <span className="grow" />
        {running ? (
          <CancelButton id={running} />
        ) : (
          <button type="submit" className="primary">
            <ArrowUp /> Send
          </button>
        )}
      </div>
    </Form>
  );
}
