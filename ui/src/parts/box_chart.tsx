import { Component, h } from 'preact';

import { frameItems } from '../actions';
import type { Session } from '../session';
import { type Box, boxHeight, BoxPainter } from './box_painter';
import { freshContext } from './canvas';
import { describe, marks } from './frame_label';
import { Legend } from './legend';
import { isMenuKey, itemForKey } from './menu';
import { type Tip, Tooltip } from './tooltip';

interface Props {
  session: Session;
  label: string;
  /** The same array for as long as the chart is unchanged. */
  boxes: Box[];
  /** The root is at the bottom. */
  upright: boolean;
  /** The box to select whenever the boxes change. */
  home: number;
  /** What to say when no box is selected. */
  hint: string;
  details: (index: number) => string;
  onOpen: (index: number) => void;
  onWidth: (width: number) => void;
  /** The colours of the boxes that have a look, and what each means. */
  legend?: [colour: string, meaning: string][];
  /** Stands in for the boxes. */
  message?: JSX.Element;
}

/** Rows of boxes on a canvas, which is only as tall as the part in sight. */
export class BoxChart extends Component<Props, { tip?: Tip }> {
  private scroller?: HTMLElement;
  private selected = -1;
  private hovered = -1;
  private shown: Box[] = [];
  private depths = 0;
  private readonly resizes = new ResizeObserver(() => {
    this.props.onWidth(this.scroller?.clientWidth ?? 0);
    this.paint();
  });

  componentDidMount(): void {
    if (this.scroller) this.resizes.observe(this.scroller);
  }

  componentDidUpdate(): void {
    if (this.shown !== this.props.boxes) {
      this.shown = this.props.boxes;
      this.scroller?.scrollTo(0, this.props.upright ? this.scroller.scrollHeight : 0);
      this.reveal();
      // A long trunk says little, so the view starts where it branches.
      const trunk = this.shown.filter((box) => box.right - box.left > 0.8);
      const fork = trunk.reduce((most, box) => Math.max(most, box.depth), 0);
      this.scrollToShow(fork, Math.floor(((this.scroller?.clientHeight ?? 0) * 0.75) / boxHeight));
    }
    this.paint();
  }

  componentWillUnmount(): void {
    this.resizes.disconnect();
  }

  private topOf(depth: number): number {
    const height = Math.max(this.depths * boxHeight, this.scroller?.clientHeight ?? 0);
    return this.props.upright ? height - (depth + 1) * boxHeight : depth * boxHeight;
  }

  private reveal(): void {
    const box = this.props.boxes[this.selected];
    if (box) this.scrollToShow(box.depth, 0);
  }

  /** Brings a row into sight, with that many rows of its callees. */
  private scrollToShow(depth: number, callees: number): void {
    const { scroller } = this;
    if (!scroller) return;
    for (const top of [this.topOf(depth + callees), this.topOf(depth)]) {
      const least = top + boxHeight - scroller.clientHeight;
      scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, least), top);
    }
  }

  private paint(): void {
    const canvas = this.scroller?.querySelector('canvas');
    if (!this.scroller || !canvas) return;
    const { session, boxes } = this.props;
    const { clientWidth, clientHeight, scrollTop } = this.scroller;
    const context = freshContext(canvas, clientWidth, clientHeight);
    const painter = new BoxPainter(context, session.dark, session.state.search !== '');
    const rootTop = this.topOf(0) - scrollTop;
    boxes.forEach((box, index) => {
      const y = rootTop + box.depth * (this.props.upright ? -boxHeight : boxHeight);
      if (y < -boxHeight || y > clientHeight) return;
      const x = box.left * clientWidth;
      const width = (box.right - box.left) * clientWidth;
      painter.paint(box, x, y, width);
      if (index === this.selected || index === this.hovered) painter.outline(x, y, width);
    });
  }

  private indexAt(event: MouseEvent): number {
    if (!this.scroller) return -1;
    const bounds = this.scroller.getBoundingClientRect();
    const x = (event.clientX - bounds.left) / this.scroller.clientWidth;
    const rows = Math.floor(
      (event.clientY - bounds.top + this.scroller.scrollTop - this.topOf(0)) / boxHeight,
    );
    const depth = this.props.upright ? -rows : rows;
    // Later boxes lie on top, and none is drawn thinner than a pixel.
    const pixel = 1 / this.scroller.clientWidth;
    return this.props.boxes
      .map(
        (box) =>
          box.depth === depth &&
          box.left <= x + pixel / 2 &&
          x < Math.max(box.right, box.left + 1.5 * pixel),
      )
      .lastIndexOf(true);
  }

  private hover(event?: MouseEvent): void {
    this.hovered = event ? this.indexAt(event) : -1;
    const box = this.props.boxes[this.hovered];
    const lines = box ? [describe(box.frame), this.props.details(this.hovered)] : [];
    this.setState({ tip: event && { x: event.clientX, y: event.clientY, lines } });
  }

  private showMenu(x: number, y: number): void {
    const { session, boxes } = this.props;
    const box = boxes[this.selected];
    if (box) session.showMenu({ x, y, items: frameItems(session, box.frame) });
    this.hover();
  }

  /** The box that an arrow key leads to from `from`. */
  private neighbour(from: Box, key: string): Box | undefined {
    const row = (depth: number) =>
      this.props.boxes.filter((box) => box.depth === depth).sort((a, b) => a.left - b.left);
    if (key === 'ArrowLeft' || key === 'ArrowRight') {
      const boxes = row(from.depth);
      return boxes[boxes.indexOf(from) + (key === 'ArrowLeft' ? -1 : 1)];
    }
    const overlap = (box: Box) => Math.min(box.right, from.right) - Math.max(box.left, from.left);
    return row(from.depth + ((key === 'ArrowUp') === this.props.upright ? 1 : -1))
      .filter((box) => overlap(box) > 1e-9)
      .sort((a, b) => overlap(b) - overlap(a))[0];
  }

  private onKey(event: KeyboardEvent): void {
    const { session, boxes, onOpen } = this.props;
    const box = boxes[this.selected];
    const item = box && itemForKey(frameItems(session, box.frame), event);
    if (event.key.startsWith('Arrow') && !event.altKey) {
      this.selected = box ? boxes.indexOf(this.neighbour(box, event.key) ?? box) : 0;
      this.reveal();
      this.hover();
    } else if (item) {
      item.run();
    } else if (box && event.key === 'Enter') {
      onOpen(this.selected);
    } else if (box && this.scroller && isMenuKey(event)) {
      const { left, top, width } = this.scroller.getBoundingClientRect();
      this.showMenu(
        left + box.left * width,
        top + this.topOf(box.depth) - this.scroller.scrollTop + boxHeight,
      );
    } else {
      return;
    }
    event.preventDefault();
  }

  render(): JSX.Element {
    const { boxes, label, hint, details, onOpen, message } = this.props;
    if (this.shown !== boxes) {
      this.selected = this.props.home;
      this.hovered = -1;
      this.depths = boxes.reduce((most, box) => Math.max(most, box.depth + 1), 0);
    }
    const box = boxes[this.selected];
    return (
      <div class="box-chart">
        <div
          class="boxes"
          role="application"
          aria-label={label}
          tabIndex={0}
          data-takes-focus
          ref={(element) => (this.scroller = element as HTMLElement | undefined)}
          onScroll={() => this.paint()}
          onMouseMove={(event) => this.hover(event)}
          onMouseLeave={() => this.hover()}
          onMouseDown={(event) => {
            this.selected = this.indexAt(event);
            this.hover();
          }}
          onDblClick={() => this.selected >= 0 && onOpen(this.selected)}
          onContextMenu={(event) => {
            event.preventDefault();
            this.showMenu(event.clientX, event.clientY);
          }}
          onKeyDown={(event) => this.onKey(event)}
        >
          <div style={`height:${this.depths * boxHeight}px`}>
            <canvas />
          </div>
        </div>
        <div class="instead">{message}</div>
        <footer class="status">
          <span aria-live="polite">
            {box ? `${details(this.selected)} · ${describe(box.frame)}` : hint}
          </span>
          <Legend entries={this.props.legend ?? []} />
          {[...marks.keys()]
            .filter((mark) =>
              boxes.some(
                ({ frame }) => frame.role === mark || (mark === 'derived' && frame.derived),
              ),
            )
            .map((mark) => (
              <span class={`mark ${mark}`}>{mark}</span>
            ))}
        </footer>
        <Tooltip tip={this.state.tip} />
      </div>
    );
  }
}
