import { Component, h } from 'preact';

import { Loader } from '../ask';
import { clockText, dateOf } from '../clock';
import { seconds } from '../format';
import { pixelsFor } from '../parts/canvas';
import { Pending } from '../parts/message';
import { type Tip, Tooltip } from '../parts/tooltip';
import type { Range, Session } from '../session';
import { laneHeight, LaneRow } from './lane_row';
import { eventLane, type Lane, taskLanes, titleOf } from './lanes';
import { RangeBar } from './range_bar';
import { Ruler } from './ruler';
import { describeSpan, spanAt, spanLanes } from './span_lanes';

interface State {
  width: number;
  search: string;
  /** The lane that the keyboard is on. */
  current: number;
  tip?: Tip;
}

/** A pointer that moves less than this has clicked. */
const dragPixels = 4;
const processesOpenAtFirst = 2;
const lanesInSight = 10;

export class Timeline extends Component<{ session: Session }, State> {
  state: State = { width: 0, search: '', current: 0 };
  private readonly tasks = new Loader('tasks', () => this.setState({}));
  private readonly events = new Loader('events', () => this.setState({}));
  private readonly spans = new Loader('spans', () => this.setState({}));
  private readonly opened = new Map<number, boolean>();
  private lanes: Lane[] = [];
  /** The timeline does not shrink, since the view below it would jump. */
  private mostLanes = 0;
  private revealed = '';
  private axis?: Element;

  componentDidMount(): void {
    const measure = () => this.setState({ width: this.axis?.clientWidth ?? 0 });
    if (this.axis) new ResizeObserver(measure).observe(this.axis);
    measure();
  }

  /** A thread that another view selects is brought into sight. */
  componentDidUpdate(): void {
    const chosen = String(this.props.session.state.threads);
    const lane = this.base.querySelector('[aria-selected=true]');
    if (chosen !== this.revealed && !this.base.contains(document.activeElement))
      lane?.scrollIntoView({ block: 'nearest' });
    if (lane || !chosen) this.revealed = chosen;
  }

  /** From 0 to 1 across the lanes. */
  private placeOf(event: MouseEvent): number {
    return (event.clientX - (this.axis?.getBoundingClientRect().left ?? 0)) / this.state.width;
  }

  private timeAt(event: MouseEvent): number {
    const [from, to] = this.props.session.window;
    return Math.round(from + Math.min(Math.max(this.placeOf(event), 0), 1) * (to - from));
  }

  /** Within a pixel of the pointer, and with few digits, since the boxes show a range exactly. */
  private roundTimeAt(event: MouseEvent): number {
    const [from, to] = this.props.session.window;
    const step = 10 ** Math.max(Math.floor(Math.log10((to - from) / this.state.width)), 0);
    const time = this.timeAt(event);
    // The ends go outwards, so that a drag to the edge loses no event.
    const round = time === from ? Math.floor : time === to ? Math.ceil : Math.round;
    return round(time / step) * step;
  }

  private showPeak({ event = '', peakTime = 0 }: Lane): void {
    const { session } = this.props;
    const tab = ['waits', 'slowest', 'growth'].includes(session.state.tab)
      ? 'table'
      : session.state.tab;
    session.showEvent(event, { tab, weight: 'peak', range: [session.window[0], peakTime + 1] });
  }

  private laneIndexAt(event: Event): number {
    return Number((event.target as Element).closest<HTMLElement>('[data-lane]')?.dataset.lane);
  }

  private isSelected({ process = -1, thread = -1 }: Lane): boolean {
    const { processes, threads } = this.props.session.state;
    return processes.includes(process) || threads.includes(thread);
  }

  private choose(lane: Lane, adding: boolean): void {
    const { session } = this.props;
    const { processes, threads, event } = session.state;
    const id = lane.thread ?? lane.process;
    if (lane.event !== undefined && lane.event !== event) session.showEvent(lane.event);
    if (id === undefined) return;
    const list = lane.thread === undefined ? 'processes' : 'threads';
    const kept = adding ? { processes, threads } : { processes: [], threads: [] };
    const drops = this.isSelected(lane) && (adding || processes.length + threads.length === 1);
    session.go({
      ...kept,
      [list]: drops ? kept[list].filter((other) => other !== id) : [...kept[list], id],
    });
  }

  private setOpen({ process, open }: Lane, wanted = !open): void {
    if (process !== undefined && open !== undefined) this.opened.set(process, wanted);
    this.setState({});
  }

  private onPress(press: MouseEvent): void {
    const { session } = this.props;
    const target = press.target as Element;
    const current = this.laneIndexAt(press);
    const lane = this.lanes[current];
    if (press.button !== 0 || target.matches('button')) return;
    if (lane) this.setState({ current });
    if (lane && target.matches('.twisty.opens')) return this.setOpen(lane);
    const edge = target.matches('.edge')
      ? session.range?.[target.matches('.left') ? 1 : 0]
      : undefined;
    const start = edge ?? this.roundTimeAt(press);
    const follow = (event: MouseEvent) => {
      const moved =
        session.dragged !== undefined || Math.abs(event.clientX - press.clientX) >= dragPixels;
      if (!moved || !session.info.hasTimes || this.placeOf(press) < -0.01) return;
      const time = this.roundTimeAt(event);
      session.drag([Math.min(start, time), Math.max(start + 1, time)]);
    };
    const finish = (event: MouseEvent) => {
      removeEventListener('mousemove', follow);
      const span =
        lane && this.placeOf(press) >= 0
          ? spanAt(lane, this.timeAt(press), this.state.width)
          : undefined;
      if (session.dragged) session.go({ range: session.dragged });
      else if (lane?.spans && span && span[1] > span[0])
        session.go({ range: [span[0], span[1]], threads: [lane.spans.thread], processes: [] });
      else if (lane) this.choose(lane, event.ctrlKey || event.metaKey || event.shiftKey);
      else if (edge === undefined) session.go({ range: [] });
    };
    addEventListener('mousemove', follow);
    addEventListener('mouseup', finish, { once: true });
  }

  private hover(event: MouseEvent): void {
    const { session } = this.props;
    const lane = this.lanes[this.laneIndexAt(event)];
    const place = this.placeOf(event);
    const span = lane && spanAt(lane, this.timeAt(event), this.state.width);
    if (
      !lane ||
      !(span ?? lane.layers[0]) ||
      place < 0 ||
      session.dragged ||
      !session.info.hasTimes
    )
      return this.setState({ tip: undefined });
    const [from, to] = session.window;
    const step = (to - from) / this.state.width;
    const time = session.info.isStore
      ? clockText(dateOf(session.info, this.timeAt(event)), step)
      : `${seconds(this.timeAt(event), step)} s`;
    const lines = span
      ? describeSpan(lane, span)
      : [
          `${titleOf(lane)} at ${time}`,
          ...lane.tell(Math.floor(place * pixelsFor(this.state.width))),
        ];
    this.setState({ tip: { x: event.clientX, y: event.clientY, lines } });
  }

  private onKey(event: KeyboardEvent): void {
    const lane = this.lanes[this.state.current] ?? this.lanes[0];
    const step = { ArrowDown: 1, ArrowUp: -1, End: Infinity, Home: -Infinity }[event.key];
    if (!lane || event.altKey || event.target !== event.currentTarget) return;
    if (step) {
      const current = Math.min(Math.max(this.state.current + step, 0), this.lanes.length - 1);
      this.setState({ current });
      document.getElementById(`lane-${current}`)?.scrollIntoView({ block: 'nearest' });
    } else if (event.key === 'ArrowRight' || event.key === 'ArrowLeft') {
      this.setOpen(lane, event.key === 'ArrowRight');
    } else if (event.key === 'Enter' || event.key === ' ') {
      this.choose(lane, event.key === ' ');
    } else {
      return;
    }
    event.preventDefault();
  }

  private load(): void {
    const { session } = this.props;
    const { width, search } = this.state;
    const { event, processes, threads } = session.state;
    const [from, to] = session.window;
    if (width === 0) return;
    const query = { from, to, pixels: pixelsFor(width), ...session.stackFilters };
    this.tasks.want({ ...query, event, search }, { processes, threads });
    this.events.want({ ...query, processes, threads });
    const { events, timed } = session.info;
    if (timed.length > 0 || events.some(({ name }) => name === 'Mark'))
      this.spans.want({ ...query, processes, threads });
  }

  /** Losses, the heap and the events in view come before the tasks, and other events after them. */
  private listLanes(): Lane[] {
    const { event } = this.props.session.state;
    const tracks = this.events.answer?.tracks ?? [];
    const leading = tracks.filter((track) => track.shape !== 'events' || track.event === event);
    const isOpen = (process: number, rank: number) =>
      this.opened.get(process) ?? (rank < processesOpenAtFirst || this.state.search !== '');
    const window: Range = [Number(this.spans.query.from), Number(this.spans.query.to)];
    const withSpans = (lane: Lane) => [
      lane,
      ...(this.spans.answer?.tracks ?? [])
        .filter((track) => track.thread === lane.owner)
        .flatMap((track) => spanLanes(track, window, lane.parent ?? lane.process)),
    ];
    return [
      ...leading.map(eventLane),
      ...(this.tasks.answer ? taskLanes(this.tasks.answer, isOpen).flatMap(withSpans) : []),
      ...tracks.filter((track) => !leading.includes(track)).map(eventLane),
    ];
  }

  private overlay(range: Range): JSX.Element {
    const [from, to] = this.props.session.window;
    const [left = 0, right = 0] = range.map((time) =>
      Math.min(Math.max((100 * (time - from)) / (to - from), 0), 100),
    );
    return (
      <div class="overlay">
        <div class="shade" style={`left:0;width:${left}%`} />
        <div class="shade" style={`left:${right}%;right:0`} />
        <div class="edge left" style={`left:${left}%`} />
        <div class="edge" style={`left:${right}%`} />
      </div>
    );
  }

  render(): JSX.Element {
    const { session } = this.props;
    const { width, search, current, tip } = this.state;
    const { processes, threads } = session.state;
    this.load();
    this.lanes = this.listLanes();
    this.mostLanes = Math.min(Math.max(this.mostLanes, this.lanes.length), lanesInSight);
    const narrowed = processes.length + threads.length > 0;
    const isFaint = (lane: Lane) =>
      narrowed &&
      (lane.thread ?? lane.process) !== undefined &&
      !this.isSelected(lane) &&
      !processes.includes(lane.parent ?? -1);
    const hasWaits = session.info.events.some((kind) => kind.weights.includes('wait'));
    const problem = this.tasks.problem ?? this.events.problem;
    return (
      <section
        class={session.info.hasTimes ? 'timeline' : 'timeline timeless'}
        aria-label="Timeline"
      >
        <RangeBar
          session={session}
          search={search}
          hasWaits={hasWaits}
          onSearch={(text) => this.setState({ search: text })}
        />
        <div
          class="lanes"
          role="tree"
          aria-label="Tracks"
          aria-multiselectable="true"
          aria-activedescendant={`lane-${current}`}
          tabIndex={0}
          onKeyDown={(event) => this.onKey(event)}
        >
          <div
            class="content"
            onMouseDown={(event) => this.onPress(event)}
            onMouseMove={(event) => this.hover(event)}
            onMouseLeave={() => this.setState({ tip: undefined })}
          >
            <div class="axis">
              <div ref={(element) => (this.axis = element)}>
                <Ruler info={session.info} range={session.window} width={width} />
              </div>
            </div>
            <div style={`min-height:${this.mostLanes * (laneHeight + 1)}px`}>
              {this.lanes.map((lane, index) => (
                <LaneRow
                  key={lane.key}
                  id={`lane-${index}`}
                  index={index}
                  lane={lane}
                  width={width}
                  dark={session.dark}
                  selected={this.isSelected(lane)}
                  faint={isFaint(lane)}
                  current={index === current}
                  onPeak={() => this.showPeak(lane)}
                />
              ))}
            </div>
            <div>{(problem ?? !this.tasks.answer) && <Pending problem={problem} />}</div>
            {session.range && this.overlay(session.range)}
          </div>
        </div>
        <Tooltip tip={tip} />
      </section>
    );
  }
}
