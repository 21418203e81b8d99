import { type ReactNode, useEffect, useId, useRef, useState } from "react";
import { useAction } from "../api/queries.ts";
import { Form } from "./form.tsx";
import { Problem } from "./states.tsx";

interface Props<Answer> {
  /** This is the content of the button that opens the dialog. */
  opener: ReactNode;
  openerClass?: string;
  /** A button whose text is the same in every row needs a label. */
  openerLabel?: string;
  title: string;
  confirm: string;
  isDangerous?: boolean;
  act(values: FormData): Promise<Answer>;
  onDone?(answer: Answer): void;
  children: ReactNode;
}

/** This button asks before it acts. The form exists only while it is open, so nothing typed into it lingers. */
export function ActionDialog<Answer>(props: Props<Answer>): ReactNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button type="button" className={props.openerClass} aria-label={props.openerLabel} onClick={() => setOpen(true)}>
        {props.opener}
      </button>
      {isOpen && <OpenDialog {...props} onClose={() => setOpen(false)} />}
    </>
  );
}

function OpenDialog<Answer>(props: Props<Answer> & { onClose(): void }): ReactNode {
  const id = useId();
  const dialog = useRef<HTMLDialogElement>(null);
  const action = useAction(props.act, (answer) => {
    dialog.current?.close();
    props.onDone?.(answer);
  });
  useEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={props.onClose}>
      <Form onSubmit={action.mutate} isBusy={action.isPending}>
        <h2 id={id}>{props.title}</h2>
        {props.children}
        <Problem error={action.error} />
        <div className="row end">
          <button type="button" onClick={() => dialog.current?.close()}>
            Cancel
          </button>
          <button type="submit" className={props.isDangerous ? "danger" : "primary"}>
            {props.confirm}
          </button>
        </div>
      </Form>
    </dialog>
  );
}
