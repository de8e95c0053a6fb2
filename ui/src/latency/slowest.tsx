import { Component, h } from 'preact';

import { Loader } from '../ask';
import { count, counted, milliseconds, seconds } from '../format';
import { Pending } from '../parts/message';
import type { Session } from '../session';
import type { Call, Slowest } from './api';
import { Choices, chosenIndex, threadText } from './choices';
import { CriticalPath } from './critical_path';
import { StackList } from './stack_list';

function edgeText(ms: number): string {
  return milliseconds(ms).replace('.0 ', ' ');
}

/** The heights are logarithmic, since the few slow calls matter most. */
function Histogram({
  session,
  bins,
}: {
  session: Session;
  bins: Slowest['histogram'];
}): JSX.Element {
  const most = Math.max(...bins.map((bin) => bin.count));
  return (
    <div class="histogram" role="group" aria-label="Durations">
      {bins.map(({ from_ms, to_ms, count: calls }) => {
        const bin = [from_ms, to_ms].map((ms) => Math.round(ms * 1e6));
        const isChosen = String(bin) === String(session.state.bin);
        const label = `${edgeText(from_ms)} to ${edgeText(to_ms)}: ${count(calls)}`;
        return (
          <button
            aria-label={label}
            title={label}
            aria-pressed={String(isChosen)}
            disabled={calls === 0}
            onClick={() => session.go({ bin: isChosen ? [] : bin, moment: [] })}
          >
            <span>{calls > 0 && count(calls)}</span>
            <i style={`height:${(36 * Math.log1p(calls)) / Math.log1p(most)}px`} />
            <span class="edge-text">{edgeText(from_ms)}</span>
          </button>
        );
      })}
    </div>
  );
}

function Details({ session, call }: { session: Session; call: Call }): JSX.Element {
  const parts = { running: call.cpu_ms, blocked: call.blocked_ms, ready: call.ready_ms };
  const hasTypical = call.stands_out.some((place) => place.typical_ms !== null);
  return (
    <div class="prose">
      <h2>
        {call.open && 'At least '}
        {milliseconds(call.duration_ms)}: {call.name}
      </h2>
      <p>
        {Object.entries(parts)
          .flatMap(([state, ms]) => (ms === null ? [] : [`${milliseconds(ms)} ${state}`]))
          .join(', ')}
        {call.switched &&
          '. That is of the thread on which it began, which may have run other work meanwhile.'}
      </p>
      <p class="hint">
        {Object.entries(call.fields)
          .map(([name, value]) => `${name} = ${value ?? 'none'}`)
          .join(', ')}
      </p>
      <StackList title={threadText(call)} stack={call.stack} />
      {call.stands_out.length > 0 && (
        <h3>{hasTypical ? 'Unlike a typical one' : 'Its time went to'}</h3>
      )}
      {call.stands_out.map(({ state, time_ms, typical_ms, stack }) => (
        <StackList
          title={`${milliseconds(time_ms)} ${state}${typical_ms === null ? '' : ` (typically ${milliseconds(typical_ms)})`}`}
          stack={stack}
        />
      ))}
      <CriticalPath session={session} moment={call.moment} title="Critical path" />
    </div>
  );
}

export class SlowestView extends Component<{ session: Session }, object> {
  private readonly loader = new Loader('slowest', () => this.setState({}));

  render(): JSX.Element {
    const { session } = this.props;
    const { timed } = session.info;
    const event = timed.includes(session.state.timed) ? session.state.timed : timed[0];
    const [shortest, below] = session.state.bin;
    this.loader.want({ ...session.selection, event, weight: '', shortest, below });
    const slowest = this.loader.answer;
    const calls = slowest?.calls ?? [];
    const rows = calls.map(({ moment, duration_ms, open, name, ...call }) => ({
      moment,
      cells: [
        (open ? '≥ ' : '') + milliseconds(duration_ms),
        `${seconds(moment.from, 1e6)} s`,
        <span>
          {name} <span class="hint">{threadText(call)}</span>
        </span>,
      ],
    }));
    const chosen =
      calls[
        chosenIndex(
          session,
          calls.map((call) => call.moment),
        )
      ];
    const percentiles = Object.entries(slowest?.percentiles_ms ?? {}).map(
      ([name, ms]) => `${name} ${milliseconds(ms)}`,
    );
    return (
      <div class="view">
        <div class="bar">
          <select
            aria-label="Timed event"
            onChange={({ target }) =>
              session.go({ timed: (target as HTMLSelectElement).value, bin: [], moment: [] })
            }
          >
            {timed.map((name) => (
              <option value={name} selected={name === event}>
                {name}
              </option>
            ))}
          </select>
          <span role="status">
            {slowest && `${counted(slowest.count, 'event')}: ${percentiles.join(', ')}`}
          </span>
          <button
            class="end"
            hidden={shortest === undefined}
            onClick={() => session.go({ bin: [], moment: [] })}
          >
            All durations
          </button>
        </div>
        <div class="split">
          <div class="view">
            <div>{slowest && <Histogram session={session} bins={slowest.histogram} />}</div>
            <Choices
              session={session}
              label="Slowest"
              headings={['Duration', 'Start', 'Call']}
              rows={rows}
              remark={
                slowest && calls.length === 0 ? 'No selected event has a duration in this bin.' : ''
              }
            />
          </div>
          <div class="report details" tabIndex={0}>
            {chosen && <Details session={session} call={chosen} />}
          </div>
          <div class="instead">{!slowest && <Pending problem={this.loader.problem} />}</div>
        </div>
      </div>
    );
  }
}
