import { h } from 'preact';

import type { ChosenTasks } from '../api';
import { counted, shortName } from '../format';
import type { Session } from '../session';
import type { ViewState } from '../state';

interface ChipProps {
  what: string;
  text?: string;
  /** It stays in sight, however long the text is. */
  note?: string;
  onRemove: () => void;
}

export function Chip({ what, text = '', note, onRemove }: ChipProps): JSX.Element {
  return (
    <span class="chip" title={text}>
      {what} <b>{shortName(text, 40)}</b> {note}
      <button aria-label={`Remove: ${what} ${text}`.trim()} onClick={onRemove}>
        ×
      </button>
    </span>
  );
}

const lists = [
  ['focus', 'With'],
  ['ignore', 'Without'],
  ['where', 'Where'],
  ['merge', 'Merged'],
  ['collapseModules', 'Collapsed'],
] as const;

/** The tasks, filters and transforms in force. */
export function Chips({ session, named }: { session: Session; named?: ChosenTasks }): JSX.Element {
  const { state } = session;
  const chips: JSX.Element[] = [];
  const add = (what: string, text: string, removal: Partial<ViewState>, note?: string) =>
    chips.push(<Chip what={what} text={text} note={note} onRemove={() => session.go(removal)} />);
  const { processes, threads } = state;
  const tasks = [
    ...(processes.length > 0 ? [counted(processes.length, 'process', 'processes')] : []),
    ...(threads.length > 0 ? [counted(threads.length, 'thread')] : []),
  ];
  const all = { processes: [], threads: [] };
  if (named?.name && processes.length + threads.length === 1)
    add(`Only ${named.noun}`, named.name, all, `(${String(named.numbers)})`);
  else if (tasks.length > 0) add('Only', tasks.join(' and '), all);
  for (const [list, what] of lists) {
    for (const name of state[list])
      add(what, name, { [list]: state[list].filter((other) => other !== name) });
  }
  if (state.startAt) add('Starting at', state.startAt, { startAt: '', folds: '' });
  if (state.collapseRecursion) add('Recursion collapsed', '', { collapseRecursion: false });
  if (state.rejoin) add('Broken stacks rejoined', '', { rejoin: false });
  return <div class="chips">{chips}</div>;
}
