import { h } from 'preact';

/** Each entry is the name of a colour of the theme, and what it means. */
export function Legend({ entries }: { entries: [colour: string, meaning: string][] }): JSX.Element {
  return (
    <span class="legend" hidden={entries.length === 0}>
      {entries.map(([colour, meaning]) => [<i style={`background:var(--${colour})`} />, meaning])}
    </span>
  );
}

export const stateLegend: [string, string][] = [
  ['cpu', 'running'],
  ['ready', 'ready'],
  ['blocked', 'blocked'],
];
