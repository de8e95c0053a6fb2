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

function boxesOf({ boxes, frames, columns }: Chart): Box[] {
  return boxes.map(([depth, first, end, frame]) => ({
    left: first / columns,
    right: end / columns,
    depth,
    frame: frames[frame] ?? { name: '' },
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
    const { from = 0, to = 0 } = this.loader.answer ?? {};
    const { left = 0, right = 1 } = this.boxes[index] ?? {};
    return [Math.floor(from + left * (to - from)), Math.ceil(from + right * (to - from))];
  }

  private details(index: number): string {
    const [from, to] = this.rangeOf(index);
    return `${duration(to - from)} from ${seconds(from, Math.min((to - from) / 10, 1e6))} s`;
  }

  render(): JSX.Element {
    const { session } = this.props;
    const { chartThread, search, zooms } = session.state;
    const { width } = this.state;
    if (width > 0) {
      this.loader.want({
        ...session.selection,
        thread: chartThread,
        pixels: pixelsFor(width),
        search: typed(search),
      });
    }
    const chart = this.loader.answer;
    return (
      <div class="view">
        <div class="bar">
          <FunctionSearch session={session} />
          <select
            aria-label="Thread"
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
              <Ruler range={[chart.from, chart.to]} width={width} />
            )}
          </div>
        </div>
        <BoxChart
          session={session}
          label="Stack chart"
          boxes={this.boxes}
          upright={false}
          home={-1}
          hint="Each column of pixels shows one event's stack. Boxes span short pauses."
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
