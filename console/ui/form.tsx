import { type ComponentProps, cloneElement, type ReactElement, type ReactNode, useId } from "react";

interface FieldProps {
  label: string;
  hint?: ReactNode;
  children: ReactElement<ComponentProps<"input">>;
}

export function Field({ label, hint, children }: FieldProps): ReactNode {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {cloneElement(children, { id, "aria-describedby": hint ? `${id}-hint` : undefined })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

interface SelectProps extends Omit<ComponentProps<"select">, "onChange"> {
  options: (readonly [value: string, label: string])[];
  onChange(value: string): void;
}

export function Select({ options, onChange, ...props }: SelectProps): ReactNode {
  return (
    <select {...props} onChange={(event) => onChange(event.target.value)}>
      {options.map(([value, label]) => (
        <option key={value} value={value}>
          {label}
        </option>
      ))}
    </select>
  );
}

interface FormProps {
  onSubmit(values: FormData): void;
  /** It then ignores a second submit. Its buttons stay enabled, so that they keep the focus. */
  isBusy: boolean;
  className?: string;
  children: ReactNode;
}

export function Form({ onSubmit, isBusy, className = "stack", children }: FormProps): ReactNode {
  return (
    <form
      className={className}
      aria-busy={isBusy}
      onSubmit={(event) => {
        event.preventDefault();
        if (!isBusy) onSubmit(new FormData(event.currentTarget, (event.nativeEvent as SubmitEvent).submitter));
      }}
    >
      {children}
    </form>
  );
}

export function textIn(values: FormData, name: string): string {
  return String(values.get(name) ?? "");
}

/** Enter sends, and Shift+Enter starts a new line. */
export function MessageBox(props: ComponentProps<"textarea">): ReactNode {
  return (
    <textarea
      name="message"
      aria-label="Message"
      required
      rows={2}
      {...props}
      onKeyDown={(event) => {
        if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
        event.preventDefault();
        event.currentTarget.form?.requestSubmit();
      }}
    />
  );
}
