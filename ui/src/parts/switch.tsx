import { h } from 'preact';

interface Props {
  label: string;
  on: boolean;
  hint?: string;
  disabled?: boolean;
  onChange: (on: boolean) => void;
}

export function Switch({ label, on, hint, disabled, onChange }: Props): JSX.Element {
  return (
    <label class="switch" title={hint}>
      <input type="checkbox" checked={on} disabled={disabled} onChange={() => onChange(!on)} />
      {label}
    </label>
  );
}
