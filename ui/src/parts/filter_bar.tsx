import { h } from 'preact';

import type { ChosenTasks } from '../api';
import { commandOf, weightFlags } from '../command';
import type { Session } from '../session';
import { Chips } from './chips';
import { Field } from './field';
import { Popover } from './popover';
import { SearchBox } from './search_box';

interface Props {
  session: Session;
  tasks?: ChosenTasks;
}

export function StackFilter({ session }: Props): JSX.Element {
  return (
    <SearchBox
      label="Only stacks with…"
      value={session.state.filter}
      onChange={(filter, goesOn) => (goesOn ? session.adjust({ filter }) : session.go({ filter }))}
    />
  );
}

function remarkOn({ state: { tab, weight, bin } }: Session): string {
  if (tab === 'slowest' && bin.length > 0)
    return 'It lists the same calls, but sums up only those of the chosen bar.';
  if (tab === 'table' && weight !== 'count')
    return 'It gives the same weights. Its counts include events that weigh nothing.';
  return 'It gives the same figures in a terminal.';
}

function Command({ session, tasks }: Props): JSX.Element {
  const command = commandOf(session, tasks);
  if (!command) return <p class="hint">No one command has the figures of this view.</p>;
  return (
    <div>
      <pre>{command}</pre>
      <div class="bar">
        <span class="hint">{remarkOn(session)}</span>
        <button class="end" onClick={() => session.copy(command, 'the command')}>
          Copy
        </button>
      </div>
    </div>
  );
}

/** `fixed` is set if the view in sight has its own events and weight. */
export function FilterBar({ session, tasks, fixed }: Props & { fixed: boolean }): JSX.Element {
  const flags = weightFlags(session);
  const addCondition = (text: string) =>
    text && session.go({ where: [...new Set([...session.state.where, text])] });
  return (
    <div class="bar filters">
      <StackFilter session={session} />
      <Field
        class="condition"
        label="Where"
        placeholder="Where, such as tag:user = ann"
        value=""
        onChange={addCondition}
      />
      <Chips session={session} named={tasks} />
      <span class="hint weight-note" hidden={fixed || !flags.includes('--weight')}>
        Commands need <kbd>--weight {session.state.weight}</kbd> for these figures
      </span>
      <Popover
        label="As a command"
        class="command"
        content={() => <Command session={session} tasks={tasks} />}
      />
    </div>
  );
}
