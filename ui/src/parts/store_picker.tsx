import { Component, h } from 'preact';

import { Loader } from '../ask';
import { clockText, dateOf, dayText, spanText, zoneOffsetMs } from '../clock';
import { percent } from '../format';
import type { Range, Session } from '../session';
import { Pending } from './message';
import { Popover } from './popover';

const hourSeconds = 3600;
const latestSeconds = 600;

/** As an input for a local date and time has it. */
function inputText(ms: number): string {
  return new Date(ms + zoneOffsetMs(ms)).toISOString().slice(0, 19);
}

/** How many seconds of each local hour are covered, by the hour's start. */
function coverageOf(stretches: Range[]): Map<number, number> {
  const hours = new Map<number, number>();
  for (const [from, to] of stretches) {
    const first = from - ((from + zoneOffsetMs(from * 1000) / 1000) % hourSeconds);
    for (let hour = first; hour < to; hour += hourSeconds) {
      const covered = Math.min(to, hour + hourSeconds) - Math.max(from, hour);
      hours.set(hour, (hours.get(hour) ?? 0) + covered);
    }
  }
  return hours;
}

/** A row for each day, the latest first, and a cell for each hour that has segments. */
function Calendar({ session, stretches }: { session: Session; stretches: Range[] }): JSX.Element {
  const days = new Map<string, JSX.Element[]>();
  for (const [hour, covered] of coverageOf(stretches)) {
    const ms = hour * 1000;
    const share = Math.min(covered / hourSeconds, 1);
    const ofDay = new Date(ms).getHours();
    const cell = (
      <button
        style={`grid-column:${ofDay + 2};background-size:100% ${Math.max(100 * share, 12)}%`}
        aria-label={`${dayText(ms)}, ${clockText(ms)}`}
        title={`${percent(100 * share)} of the hour is stored`}
        onClick={() => session.openSpan([hour, hour + hourSeconds])}
      >
        {ofDay}
      </button>
    );
    days.set(dayText(ms), [...(days.get(dayText(ms)) ?? []), cell]);
  }
  return (
    <div class="calendar">
      {[...days].reverse().map(([day, cells]) => (
        <div>
          <span>{day}</span>
          {cells}
        </div>
      ))}
    </div>
  );
}

function shownDates(session: Session): Range {
  const [from, to] = session.state.span;
  if (from !== undefined && to !== undefined) return [from * 1000, to * 1000];
  return [dateOf(session.info, session.whole[0]), dateOf(session.info, session.whole[1])];
}

class StorePanel extends Component<{ session: Session }, object> {
  private readonly loader = new Loader('store', () => this.setState({}));
  private readonly ends = shownDates(this.props.session).map(inputText);

  private submit(event: Event): void {
    event.preventDefault();
    const [from = NaN, to = NaN] = this.ends.map((text) =>
      Math.floor(new Date(text).getTime() / 1000),
    );
    if (from >= 0 && from < to) this.props.session.openSpan([from, to]);
    else this.props.session.notify('give a start, and an end that comes after it');
  }

  render(): JSX.Element {
    const { session } = this.props;
    this.loader.want({});
    const stretches = this.loader.answer?.stretches;
    const latest = stretches?.at(-1)?.[1] ?? 0;
    const field = (end: number, label: string) => (
      <input
        type="datetime-local"
        step="1"
        aria-label={label}
        value={this.ends[end]}
        onInput={(event) => (this.ends[end] = (event.target as HTMLInputElement).value)}
      />
    );
    return (
      <div>
        <h2>
          Hours in the store{' '}
          <span class="hint">({Intl.DateTimeFormat().resolvedOptions().timeZone})</span>
        </h2>
        {stretches ? (
          <Calendar session={session} stretches={stretches} />
        ) : (
          <Pending problem={this.loader.problem} />
        )}
        <form class="bar" onSubmit={(event) => this.submit(event)}>
          {field(0, 'Start')} to {field(1, 'End')}
          <button type="submit">Open</button>
          <button
            type="button"
            class="end"
            disabled={latest === 0}
            onClick={() => session.openSpan([latest - latestSeconds, latest])}
          >
            Latest 10 minutes
          </button>
        </form>
      </div>
    );
  }
}

/** Chooses which time of an agent's store is open. */
export function StorePicker({ session }: { session: Session }): JSX.Element {
  return (
    <Popover
      label={spanText(...shownDates(session))}
      class="store"
      content={() => <StorePanel session={session} />}
    />
  );
}
