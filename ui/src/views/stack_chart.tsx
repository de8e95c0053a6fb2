import { Component, h } from 'preact';

import type { Chart } from '../api';
import { Loader } from '../ask';
import { duration, seconds } from '../format';
import { BoxChart } from '../parts/box_chart';
import type { Box } from '../parts/box_painter';
import { pixelsFor } from '../parts/canvas';
import { Pending } from '../parts/message';
import { typed } from '../patterns';
import type { Range, Session } from '../session';
import { Ruler } from '../timeline/ruler';
import { FunctionSearch } from './functions';

/** A box whose events cover less of its time than this has pauses that are worth showing. */
const fullShare = 0.9;

function boxesOf({ boxes, frames, from: start, to: end }: Chart): Box[] {
  return boxes.map(([depth, from, to, frame, covered, state]) => ({
    left: (from - start) / (end - start),
    right: (to - start) / (end - start),
    depth,
    frame: frames[frame] ?? { name: '' },
    strength: covered > 0 ? Math.min(0.25 + (0.75 * covered) / (fullShare * (to - from)), 1) : 1,
    look: state === 'running' ? undefined : state,
  }));
}

export class StackChartView extends Component<{ session: Session }, { width: number }> {
  state = { width: 0 };
  private boxes: Box[] = [];
  private readonly loader: Loader<'chart'> = new Loader('chart', () => {
    this.boxes = this.loader.answer ? boxesOf(this.loader.answer) : [];
    this.setState({});
  });

  private rangeOf(index: number): Range {
    const [, from = 0, to = 0] = this.loader.answer?.boxes[index] ?? [];
    return [from, to + 1];
  }

  private details(index: number): string {
    const [, from = 0, to = 0, , covered = 0, state = 'running'] =
      this.loader.answer?.boxes[index] ?? [];
    const start = `${seconds(from, Math.min((to - from) / 10, 1e6))} s`;
    if (covered === 0)
      return to > from ? `Events in the ${duration(to - from)} from ${start}` : `At ${start}`;
    const pauses = covered < fullShare * (to - from) ? ` in the ${duration(to - from)}` : '';
    return `${{ running: '', blocked: 'Blocked ', ready: 'Ready ' }[state]}${duration(covered)}${pauses} from ${start}`;
  }

  render(): JSX.Element {
    const { session } = this.props;
    const { chartThread, search, zooms } = session.state;
    const { width } = this.state;
    if (width > 0) {
      // The chart stays with its thread for as long as that has events.
      const thread = chartThread || this.loader.answer?.thread;
      this.loader.want(
        { ...session.selection, chartThread, pixels: pixelsFor(width), search: typed(search) },
        { thread },
      );
    }
    const chart = this.loader.answer;
    return (
      <div class="view">
        <div class="bar">
          <FunctionSearch session={session} />
          <select
            aria-label="Thread"
            class="wide"
            hidden={!chart}
            onChange={(event) =>
              session.go({ chartThread: (event.target as HTMLSelectElement).value })
            }
          >
            {chart?.threads.map(({ id, name }) => (
              <option value={String(id)} selected={id === chart.thread}>
                {name}
              </option>
            ))}
          </select>
          <span class="hint end">
            {chart?.cut && 'The deepest calls are left out. '}Double-click a box to zoom to its
            time.
          </span>
        </div>
        <div class="chart-axis">
          <div style={`width:${width}px`}>
            {chart && chart.to > chart.from && (
              <Ruler info={session.info} range={[chart.from, chart.to]} width={width} />
            )}
          </div>
        </div>
        <BoxChart
          session={session}
          label="Stack chart"
          boxes={this.boxes}
          upright={false}
          home={-1}
          hint="A sample covers its period. A pale box has pauses too short to see."
          legend={
            this.boxes.some((box) => box.look)
              ? [
                  ['ready', 'ready'],
                  ['idle-box', 'blocked'],
                ]
              : []
          }
          details={(index) => this.details(index)}
          onOpen={(index) =>
            session.go({
              zooms: [...zooms, ...this.rangeOf(index)],
              range: [],
              chartThread: String(chart?.thread ?? ''),
            })
          }
          onWidth={(measured) => this.setState({ width: measured })}
          message={chart ? undefined : <Pending problem={this.loader.problem} />}
        />
      </div>
    );
  }
}
