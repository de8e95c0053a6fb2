import { h } from 'preact';

interface Props {
  label: string;
  titles: [off: string, on: string];
  on: boolean;
  onChange: (on: boolean) => void;
}

/** A choice of two. */
export function Segments({ label, titles, on, onChange }: Props): JSX.Element {
  return (
    <div class="segments" role="group" aria-label={label}>
      {titles.map((title, index) => (
        <button aria-pressed={String(on === index > 0)} onClick={() => onChange(index > 0)}>
          {title}
        </button>
      ))}
    </div>
  );
}
