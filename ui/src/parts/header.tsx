import { h } from 'preact';

import type { Summary } from '../api';
import { count, counted, duration } from '../format';
import { presets, weightTitles } from '../layouts';
import type { Session } from '../session';
import { Help } from './help';
import { Popover } from './popover';
import type { Tab } from './shell';
import { StorePicker } from './store_picker';

interface Props {
  session: Session;
  summary?: Summary;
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

export function RecordingTitle({ session: { info } }: Props): JSX.Element {
  return (
    <span
      class="recording"
      title={[info.file, info.command, info.host, info.started].filter(Boolean).join('\n')}
    >
      <b>{info.file.split('/').filter(Boolean).pop()}</b>{' '}
      {info.duration > 0 && !info.isStore && duration(info.duration)}
      {info.command && !info.isStore && ` · ${info.command}`}
    </span>
  );
}

/** `fixed` is set if the view in sight has its own events and weight. */
export function Header({
  session,
  summary,
  tabs,
  fixed,
}: Props & { tabs: Tab[]; fixed: boolean }): JSX.Element {
  const { info, state, kind } = session;
  const recorded = info.events.filter((each) => !each.empty || each === kind);
  const lost = info.events.reduce((sum, each) => sum + each.lost, 0);
  const valueOf = (event: Event) => (event.target as HTMLSelectElement).value;
  return (
    <header class="bar">
      <h1>Cairn</h1>
      <RecordingTitle session={session} />
      {info.isStore && <StorePicker session={session} />}
      <div class="segments" role="group" aria-label="Presets">
        {presets.map(({ title, event, flags }) => {
          const present = recorded.some((each) => each.name === event);
          return (
            <button
              aria-pressed={String(event === state.event && !fixed)}
              disabled={!present}
              title={present ? '' : `Not in this recording; record with ${flags}`}
              onClick={() => session.showEvent(event, fixed ? { tab: 'table' } : {})}
            >
              {title}
            </button>
          );
        })}
      </div>
      <select
        aria-label="Event"
        title="Event"
        hidden={fixed}
        onChange={(event) => session.showEvent(valueOf(event))}
      >
        {recorded.map((each) => (
          <option value={each.name} selected={each === kind}>
            {each.count === null ? each.name : `${each.name} (${count(each.count)})`}
          </option>
        ))}
      </select>
      <select
        aria-label="Weight"
        title="Weight"
        hidden={fixed}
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
      <Popover label="Help" class="help" content={() => <Help tabs={tabs} standsAlone={false} />} />
    </header>
  );
}
