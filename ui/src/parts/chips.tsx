import { h } from 'preact';

import { counted, shortName } from '../format';
import type { Session } from '../session';
import type { ViewState } from '../state';

export function Chip(props: { what: string; text?: string; onRemove: () => void }): JSX.Element {
  const { what, text = '', onRemove } = props;
  return (
    <span class="chip" title={text}>
      {what} <b>{shortName(text, 40)}</b>
      <button aria-label={`Remove: ${what} ${text}`.trim()} onClick={onRemove}>
        ×
      </button>
    </span>
  );
}

const lists = [
  ['focus', 'With'],
  ['ignore', 'Without'],
  ['merge', 'Merged'],
  ['collapseModules', 'Collapsed'],
] as const;

/** The tasks, filters and transforms in force. `task` names the selected task, if there is one. */
export function Chips({ session, task }: { session: Session; task: string }): JSX.Element {
  const { state } = session;
  const chips: JSX.Element[] = [];
  const add = (what: string, text: string, removal: Partial<ViewState>) =>
    chips.push(<Chip what={what} text={text} onRemove={() => session.go(removal)} />);
  const { processes, threads } = state;
  const tasks = [
    ...(processes.length > 0 ? [counted(processes.length, 'process', 'processes')] : []),
    ...(threads.length > 0 ? [counted(threads.length, 'thread')] : []),
  ];
  if (tasks.length > 0) add('Only', task || tasks.join(' and '), { processes: [], threads: [] });
  for (const [list, what] of lists) {
    for (const name of state[list])
      add(what, name, { [list]: state[list].filter((other) => other !== name) });
  }
  if (state.startAt) add('Starting at', state.startAt, { startAt: '', folds: '' });
  if (state.collapseRecursion) add('Recursion collapsed', '', { collapseRecursion: false });
  if (state.rejoin) add('Broken stacks rejoined', '', { rejoin: false });
  return (
    <div class="bar chips" hidden={chips.length === 0}>
      {chips}
    </div>
  );
}
