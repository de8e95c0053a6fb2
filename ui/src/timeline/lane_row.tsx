import { Component, h } from 'preact';

import { freshContext, themeColour } from '../parts/canvas';
import { type Lane, titleOf, valuesOf } from './lanes';
import { paintSpans } from './span_lanes';

interface Props {
  key: string;
  id: string;
  index: number;
  lane: Lane;
  width: number;
  dark: boolean;
  selected: boolean;
  faint: boolean;
  current: boolean;
  onPeak: () => void;
}

export const laneHeight = 24;
const stripHeight = 4;

export class LaneRow extends Component<Props, object> {
  private painted: unknown[] = [];

  componentDidMount(): void {
    this.componentDidUpdate();
  }

  componentDidUpdate(): void {
    const { lane, width, dark } = this.props;
    const wanted = [lane.layers[0]?.series ?? lane.spans?.list, width, dark];
    const canvas = this.base.querySelector('canvas');
    if (!canvas || wanted.every((part, i) => part === this.painted[i])) return;
    this.painted = wanted;
    const context = freshContext(canvas, width, laneHeight);
    if (lane.spans) paintSpans(context, lane.spans, width, laneHeight);
    if (lane.peakPlace !== undefined) {
      context.fillStyle = themeColour('text');
      context.font = '8px system-ui, sans-serif';
      context.fillText('◀', Math.min(lane.peakPlace * width + 2, width - 7), 8);
    }
    const room = laneHeight - 2 - (lane.layers.some((layer) => layer.strip) ? stripHeight : 0);
    for (const { series, full, colour, strip } of lane.layers) {
      const values = valuesOf(series);
      const step = width / values.length;
      context.fillStyle = themeColour(colour);
      values.forEach((value, bin) => {
        if (value === 0) return;
        const share = Math.min(value / full, 1);
        const bar = Math.max(share * room, 1.5);
        context.globalAlpha = strip ? share : 1;
        context.fillRect(bin * step, strip ? 1 : laneHeight - bar, step, strip ? stripHeight : bar);
      });
    }
  }

  render(): JSX.Element {
    const { id, index, lane, selected, faint, current } = this.props;
    const classes = {
      lane: true,
      faint,
      current,
      child: lane.parent !== undefined || lane.spans !== undefined,
      remark: lane.layers.length === 0,
    };
    return (
      <div
        id={id}
        class={Object.entries(classes)
          .flatMap(([name, on]) => (on ? [name] : []))
          .join(' ')}
        role="treeitem"
        data-lane={index}
        aria-level={lane.parent === undefined ? 1 : 2}
        aria-selected={String(selected)}
        aria-expanded={lane.open === undefined ? undefined : String(lane.open)}
      >
        <div class="label" title={`${titleOf(lane)}\n${lane.commandLine ?? ''}`.trim()}>
          <span class={lane.open === undefined ? 'twisty' : 'twisty opens'} />
          <span class="name">{lane.title}</span>
          <span class="number">{lane.number}</span>
          <span class="note">{lane.note}</span>
          {lane.peakTime === undefined ? (
            <span class="total" title={lane.totalNote}>
              {lane.total}
            </span>
          ) : (
            <button
              class="total link"
              title="Show what was live at the peak"
              onClick={this.props.onPeak}
            >
              {lane.total}
            </button>
          )}
        </div>
        <canvas />
      </div>
    );
  }
}
