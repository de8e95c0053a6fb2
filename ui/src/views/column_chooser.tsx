import { h } from 'preact';

import { keyTitle, type Layout, totalsOf, totalTitle } from '../layouts';
import { Switch } from '../parts/switch';
import type { Session } from '../session';

interface ListProps {
  title: string;
  all: string[];
  chosen: string[];
  titleOf: (name: string) => string;
  /** Where a newly chosen column goes. */
  insertAt: number;
  onChange: (chosen: string[]) => void;
}

/** The chosen columns in their order, and then the others. */
function ColumnList({ title, all, chosen, titleOf, insertAt, onChange }: ListProps): JSX.Element {
  const place = (name: string, index?: number) => {
    const others = chosen.filter((other) => other !== name);
    if (index !== undefined) others.splice(index, 0, name);
    // Moving an element takes the keyboard from it.
    const focused = document.activeElement as HTMLElement;
    requestAnimationFrame(() => focused.focus());
    onChange(others);
  };
  const item = (name: string) => {
    const index = chosen.indexOf(name);
    const mover = (word: string, arrow: string, to: number) => (
      <button
        aria-label={`Move ${titleOf(name)} ${word}`}
        hidden={index < 0}
        disabled={to < 0 || to >= chosen.length}
        onClick={() => place(name, to)}
      >
        {arrow}
      </button>
    );
    return (
      <li key={name} class={index < 0 ? '' : 'chosen'}>
        <Switch
          label={titleOf(name)}
          on={index >= 0}
          disabled={index >= 0 && chosen.length === 1}
          onChange={(on) => place(name, on ? insertAt : undefined)}
        />
        {mover('up', '↑', index - 1)}
        {mover('down', '↓', index + 1)}
      </li>
    );
  };
  return (
    <section aria-label={title}>
      <h2>{title}</h2>
      <ul>{[...chosen, ...all.filter((name) => !chosen.includes(name))].map(item)}</ul>
    </section>
  );
}

export function ColumnChooser({ session }: { session: Session }): JSX.Element {
  const { kind } = session;
  const { by, columns, weight } = session.state;
  const change = (part: Partial<Layout>) => session.setLayout({ by, columns, ...part });
  return (
    <div>
      <div class="lists">
        <ColumnList
          title="Group by"
          all={kind.keys.map((key) => key.name)}
          chosen={by}
          titleOf={keyTitle}
          insertAt={by.includes('stack') ? by.indexOf('stack') : by.length}
          onChange={(chosen) => change({ by: chosen })}
        />
        <ColumnList
          title="Totals"
          all={totalsOf(kind)}
          chosen={columns}
          titleOf={(name) => totalTitle(name, weight)}
          insertAt={columns.length}
          onChange={(chosen) => change({ columns: chosen })}
        />
      </div>
      <div class="bar">
        <span class="hint">Remembered for all {kind.name} events.</span>
        <button class="end" onClick={() => session.setLayout()}>
          Reset
        </button>
      </div>
    </div>
  );
}
