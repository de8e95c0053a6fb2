import { Component, h } from 'preact';

import type { Flame, Query } from '../api';
import { Loader } from '../ask';
import { amount, amountInWords, share } from '../format';
import { BoxChart } from '../parts/box_chart';
import type { Box } from '../parts/box_painter';
import { pixelsFor } from '../parts/canvas';
import { trendTitles } from '../parts/frame_label';
import { Pending } from '../parts/message';
import { typed } from '../patterns';
import type { Session } from '../session';
import { FunctionSearch } from './functions';
import { InvertSwitch } from './table';

function boxesOf({ boxes, frames, zoomed, changes }: Flame): Box[] {
  const whole = boxes[zoomed]?.[4] ?? 1;
  const laid: Box[] = [];
  for (const [, parent, frame, start, total] of boxes) {
    laid.push({
      left: start / whole,
      right: Math.min((start + total) / whole, 1),
      depth: (laid[parent]?.depth ?? -1) + 1,
      frame: frames[frame] ?? { name: '' },
      strength: laid.length < zoomed ? 0.4 : 1,
      look: changes?.[laid.length]?.[2],
    });
  }
  return laid;
}

const trendLegend: [string, string][] = [
  ['grew-box', 'grew'],
  ['shrank-box', 'shrank'],
  ['idle-box', 'within noise'],
];

interface Props {
  session: Session;
  /** The two sides to compare, for a differential graph. */
  compared?: Query;
}

export class FlameView extends Component<Props, { width: number }> {
  state = { width: 0 };
  private boxes: Box[] = [];
  private readonly loader: Loader<'flame' | 'difference_flame'> = new Loader(
    this.props.compared ? 'difference_flame' : 'flame',
    () => {
      this.boxes = this.loader.answer ? boxesOf(this.loader.answer) : [];
      this.setState({});
    },
  );

  private zoomTo(index: number): void {
    const boxes = this.loader.answer?.boxes ?? [];
    const flameZoom: number[] = [];
    for (let box = boxes[index]; box && box[1] >= 0; box = boxes[box[1]]) flameZoom.push(box[0]);
    this.props.session.go({ flameZoom: flameZoom.reverse() });
  }

  private details(index: number): string {
    const { boxes = [], unit = '', changes } = this.loader.answer ?? {};
    const change = changes?.[index];
    if (change)
      return `From ${amount(change[0], unit)} to ${amountInWords(change[1], unit)}, ${trendTitles[change[2]]}`;
    const [, , , , total = 0, self = 0] = boxes[index] ?? [];
    return `${amountInWords(total, unit)} (${share(total, boxes[0]?.[4] ?? 0)}), self ${amountInWords(self, unit)}`;
  }

  render(): JSX.Element {
    const { session, compared } = this.props;
    const { inverted, flameZoom, search } = session.state;
    if (this.state.width > 0) {
      const by = inverted ? ['stack'] : ['process_name', 'stack'];
      this.loader.want({
        ...(compared ?? { ...session.selection, by, inverted }),
        zoom: flameZoom,
        pixels: pixelsFor(this.state.width),
        search: typed(search),
      });
    }
    const flame = this.loader.answer;
    return (
      <div class="view">
        <div class="bar">
          <FunctionSearch session={session} />
          {!compared && <InvertSwitch session={session} />}
          <button disabled={!flame?.zoomed} onClick={() => this.zoomTo(0)}>
            Reset zoom
          </button>
          <span role="status">
            {flame?.matched !== undefined && this.loader.query.search
              ? `Matches: ${amountInWords(flame.matched, flame.unit)} (${share(flame.matched, flame.boxes[0]?.[4] ?? 0)})`
              : ''}
          </span>
          <span class="hint end">
            {flame?.cut && 'The deepest calls are left out. '}
            {compared && 'A box is as wide as both sides together. '}Double-click a box to zoom.
          </span>
        </div>
        <BoxChart
          session={session}
          label="Flame graph"
          boxes={this.boxes}
          upright={!this.loader.query.inverted}
          home={flame?.zoomed ?? -1}
          hint=""
          legend={compared && trendLegend}
          details={(index) => this.details(index)}
          onOpen={(index) => this.zoomTo(index)}
          onWidth={(width) => this.setState({ width })}
          message={flame ? undefined : <Pending problem={this.loader.problem} />}
        />
      </div>
    );
  }
}
