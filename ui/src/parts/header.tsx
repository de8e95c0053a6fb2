import { h } from 'preact';

import type { Answers } from '../api';
import { count, counted, duration } from '../format';
import { presets, weightTitles } from '../layouts';
import type { Session } from '../session';
import { Help } from './help';
import { Popover } from './popover';

interface Props {
  session: Session;
  summary?: Answers['summary'];
}

const frameTitles = { mixed: 'Mixed frames', runtime: 'Runtime frames', native: 'Native frames' };

function HealthBadge({ session, summary }: Props): JSX.Element {
  const { stacks = 0, broken = 0, whole = '' } = summary ?? {};
  const grade = stacks === 0 ? '' : broken === 0 ? 'good' : broken < stacks / 100 ? 'fair' : 'poor';
  return (
    <button
      class={`badge ${grade}`}
      title={`${count(broken)} of ${counted(stacks, 'selected stack')} broke. Click for causes and fixes.`}
      onClick={() => session.go({ tab: 'health' })}
    >
      {stacks > 0 ? `${whole} whole stacks` : summary ? 'No stacks' : 'Stack health'}
    </button>
  );
}

export function Header({ session, summary }: Props): JSX.Element {
  const { info, state, kind } = session;
  const recorded = info.events.filter((each) => !each.empty || each === kind);
  const lost = info.events.reduce((sum, each) => sum + each.lost, 0);
  const valueOf = (event: Event) => (event.target as HTMLSelectElement).value;
  return (
    <header class="bar">
      <h1>Cairn</h1>
      <span
        class="recording"
        title={[info.file, info.command, info.host, info.started].filter(Boolean).join('\n')}
      >
        <b>{info.file.split('/').pop()}</b> {info.duration > 0 && duration(info.duration)}
        {info.command && ` · ${info.command}`}
      </span>
      <div class="segments" role="group" aria-label="Presets">
        {presets.map(({ title, event, flags }) => {
          const present = recorded.some((each) => each.name === event);
          return (
            <button
              aria-pressed={String(event === state.event)}
              disabled={!present}
              title={present ? '' : `Not in this recording; record with ${flags}`}
              onClick={() => session.showEvent(event)}
            >
              {title}
            </button>
          );
        })}
      </div>
      <select
        aria-label="Event"
        title="Event"
        onChange={(event) => session.showEvent(valueOf(event))}
      >
        {recorded.map((each) => (
          <option value={each.name} selected={each === kind}>
            {each.name} ({count(each.count)})
          </option>
        ))}
      </select>
      <select
        aria-label="Weight"
        title="Weight"
        onChange={(event) => session.go({ weight: valueOf(event) })}
      >
        {kind.weights.map((name) => (
          <option value={name} selected={name === state.weight}>
            {weightTitles[name]}
          </option>
        ))}
      </select>
      {info.hasRuntimeFrames && (
        <select
          aria-label="Frames"
          title="Frames"
          onChange={(event) => session.go({ frames: valueOf(event), folds: '', flameZoom: [] })}
        >
          {Object.entries(frameTitles).map(([name, title]) => (
            <option value={name} selected={name === state.frames}>
              {title}
            </option>
          ))}
        </select>
      )}
      <span class="badge poor" hidden={lost === 0} title="The timeline shows when.">
        {counted(lost, 'event')} lost
      </span>
      <HealthBadge session={session} summary={summary} />
      <button onClick={() => session.toggleTheme()}>{session.dark ? 'Light' : 'Dark'}</button>
      <Popover label="Help" class="help" content={() => <Help />} />
    </header>
  );
}
