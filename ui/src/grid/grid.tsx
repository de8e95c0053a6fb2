import { Component, h } from 'preact';

import type { Place } from '../actions';
import type { Row } from '../api';
import { count, counted } from '../format';
import { describe } from '../parts/frame_label';
import { isMenuKey, itemForKey, type MenuItem } from '../parts/menu';
import { Pending } from '../parts/message';
import type { Session } from '../session';
import { GridHead, type Headings } from './grid_head';
import { cellWidth, GridRow, indentStep, rowHeight, widthOfName } from './grid_row';
import { rowItems } from './row_menu';
import { keyText, rowsAsText } from './row_text';
import { TreeModel, type TreeSource } from './tree_model';

interface Props {
  session: Session;
  label: string;
  source: TreeSource;
  headings: Headings;
  place: Place;
}

/** Rows come and go in blocks. One by one, Preact would move and lay out all the others again. */
const blockRows = 12;
const headRows = 2;
const leastTreeWidth = 400;

function indexes(start: number, stop: number): number[] {
  return Array.from({ length: Math.ceil(stop - start) }, (_, i) => start + i);
}

/** A tree with columns. Only the rows in sight are in the document. */
export class Grid extends Component<Props, object> {
  private scroller?: HTMLElement;
  private scrollTop = 0;
  private size = { width: innerWidth, height: innerHeight };
  /** Levels by which deep rows are moved to the left. */
  private shift = 0;
  private treeWidth = 0;
  private readonly resizes = new ResizeObserver(() => {
    const { clientWidth = 0, clientHeight = 0 } = this.scroller ?? {};
    this.size = { width: clientWidth, height: clientHeight - headRows * rowHeight };
    this.setState({});
  });
  private readonly model: TreeModel = new TreeModel(this.props.source, {
    changed: () => this.setState({}),
    reveal: (index) => this.reveal(index),
  });

  componentDidMount(): void {
    if (this.scroller) this.resizes.observe(this.scroller);
  }

  componentWillUnmount(): void {
    this.resizes.disconnect();
  }

  private get top(): number {
    return Math.floor(this.scrollTop / rowHeight);
  }

  private reveal(index: number): void {
    // The rows must have their height before they can scroll.
    this.forceUpdate();
    if (!this.scroller) return;
    const margin = Math.min(3 * rowHeight, this.size.height / 3);
    const least = (index + 1) * rowHeight + margin - this.size.height;
    this.scroller.scrollTop = Math.min(Math.max(this.scroller.scrollTop, least), index * rowHeight);
    this.onScroll();
  }

  private onScroll(): void {
    this.scrollTop = this.scroller?.scrollTop ?? 0;
    this.forceUpdate();
  }

  private copyRows(): void {
    const { session, headings } = this.props;
    const titles = headings.columns.map((column) => column.title);
    const copy = async () => {
      const rows = await this.model.selectedRows();
      const text = rowsAsText(rows, titles, this.model.table?.units ?? [], session.kind);
      session.copy(text, counted(rows.length, 'row'));
    };
    this.model.queue(() => session.attempt(copy()));
  }

  private items(): MenuItem[] {
    const { model } = this;
    const row = model.rowAt(model.cursor);
    if (!row) return [];
    return rowItems(this.props.session, {
      row,
      place: this.props.place,
      lineage: () => model.lineage(),
      expandAll: () => model.queue(() => model.fold('deep')),
      copyRows: () => this.copyRows(),
    });
  }

  private showMenu(x: number, y: number): void {
    const items = this.items();
    if (items.length > 0) this.props.session.showMenu({ x, y, items });
  }

  private stepFor({
    key,
    shiftKey,
    ctrlKey,
    metaKey,
  }: KeyboardEvent): (() => Promise<void>) | undefined {
    const { model } = this;
    const page = Math.max(Math.floor(this.size.height / rowHeight) - 1, 1);
    const jump = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      End: Infinity,
      Home: -Infinity,
    }[key];
    if (jump) return () => model.moveTo(model.cursor + jump, shiftKey);
    if (key === 'ArrowRight') return () => model.stepIn();
    if (key === 'ArrowLeft') return () => model.stepOut();
    if (key === 'Enter') return () => this.toggle();
    if (key !== 'a' || !(ctrlKey || metaKey)) return undefined;
    return () => {
      model.anchor = (model.table?.count ?? 1) - 1;
      return model.moveTo(0, true);
    };
  }

  private toggle(): Promise<void> {
    return this.model.fold(this.model.rowAt(this.model.cursor)?.open ? 'closed' : 'open');
  }

  private onKey(event: KeyboardEvent): void {
    if (event.target !== this.scroller || event.altKey) return;
    const { model } = this;
    const step = this.stepFor(event);
    const atCursor = (act: () => void) =>
      model.queue(() => model.moveTo(model.cursor, true).then(act));
    if (step) {
      model.queue(step, event.repeat);
    } else if (event.key === 'c' && (event.ctrlKey || event.metaKey)) {
      if (getSelection()?.toString()) return;
      this.copyRows();
    } else if (isMenuKey(event)) {
      atCursor(() => {
        const bounds = this.base
          .querySelector(`[data-index="${model.cursor}"] .name`)
          ?.getBoundingClientRect();
        this.showMenu(bounds?.left ?? 0, bounds?.bottom ?? 0);
      });
    } else if (/^[a-w*]$/.test(event.key) && !event.ctrlKey && !event.metaKey) {
      // The row is only known once the steps before this one have run.
      atCursor(() => itemForKey(this.items(), event)?.run());
    } else {
      return;
    }
    event.preventDefault();
  }

  private onPress(event: MouseEvent): void {
    const target = event.target as HTMLElement;
    const index = Number(target.closest<HTMLElement>('[data-index]')?.dataset.index);
    const { model } = this;
    const [first, last] = model.selected;
    if (Number.isNaN(index)) return;
    if (event.type === 'contextmenu') event.preventDefault();
    else if (event.button !== 0) return;
    model.queue(async () => {
      const keepsRows =
        event.type === 'contextmenu' && index >= first && index <= last && first < last;
      if (!keepsRows) await model.moveTo(index, event.shiftKey, false);
      if (event.type === 'contextmenu') this.showMenu(event.clientX, event.clientY);
      else if (target.matches('.twisty') || event.detail === 2) await this.toggle();
    });
  }

  /** Keeps the names of deep rows in sight. It moves in jumps, so that rows do not jitter. */
  private updateShift(rows: Row[]): void {
    const room = Math.max(
      Math.floor(
        ((this.size.width - this.props.headings.columns.length * cellWidth) * 0.55) / indentStep,
      ),
      10,
    );
    const deepest = Math.max(0, ...rows.map((row) => row.depth));
    const cursor = this.model.rowAt(this.model.cursor);
    const most = cursor && rows.includes(cursor) ? Math.max(cursor.depth - 2, 0) : Infinity;
    if (
      rows.length > 0 &&
      (deepest - this.shift > room || deepest - this.shift < room / 2 || this.shift > most)
    ) {
      this.shift = Math.max(0, Math.min(deepest - Math.ceil(room * 0.8), most));
    }
  }

  /** Where the columns leave little room, the table grows until the names in sight fit, and scrolls. */
  private leastWidth(rows: Row[]): number {
    const cells = this.props.headings.columns.length * cellWidth;
    if (this.size.width - cells >= leastTreeWidth) return (this.treeWidth = 0);
    const needed = rows.map(
      (row) => Math.max(row.depth - this.shift, 0) * indentStep + widthOfName(row),
    );
    this.treeWidth = Math.max(this.treeWidth, leastTreeWidth, ...needed);
    return cells + this.treeWidth;
  }

  private status(): string {
    const { model } = this;
    const row = model.rowAt(model.cursor);
    const [first, last] = model.selected;
    if (last > first) return `${count(last + 1 - first)} rows selected`;
    return row ? describe({ ...row, name: keyText(row, this.props.session.kind) }) : '';
  }

  render(): JSX.Element {
    const { session, label, source, headings } = this.props;
    const { model } = this;
    model.show(source, this.top);
    const { table } = model;
    const [first, last] = model.selected;
    const end = this.top + this.size.height / rowHeight;
    const rowsOf = (start: number, stop: number) =>
      indexes(start, stop).flatMap((index) => model.rowAt(index) ?? []);
    this.updateShift(rowsOf(this.top, end));
    const blocks = indexes(
      Math.max(Math.floor((this.top - 2) / blockRows), 0),
      (end + 2) / blockRows,
    );
    const idOf = (index: number) => `${label.replace(/\W/g, '')}-${index}`;
    const rowAt = (index: number) => {
      const row = model.rowAt(index);
      return (
        row && (
          <GridRow
            id={idOf(index)}
            row={row}
            index={index}
            units={table?.units ?? []}
            kind={session.kind}
            indent={Math.max(row.depth - this.shift, 0)}
            selected={index >= first && index <= last}
          />
        )
      );
    };
    return (
      <div class="grid">
        <div
          class="scroller"
          style={`--least-width:${this.leastWidth(rowsOf(this.top, end))}px`}
          role="treegrid"
          aria-label={label}
          aria-busy={String(model.loader.busy)}
          aria-rowcount={(table?.count ?? 0) + headRows}
          aria-multiselectable="true"
          aria-activedescendant={idOf(model.cursor)}
          tabIndex={0}
          data-takes-focus
          ref={(element) => (this.scroller = element as HTMLElement | undefined)}
          onScroll={() => this.onScroll()}
          onKeyDown={(event) => this.onKey(event)}
          onMouseDown={(event) => this.onPress(event)}
          onContextMenu={(event) => this.onPress(event)}
        >
          <GridHead headings={headings} table={table} />
          <div class="rows" role="rowgroup" style={`height:${(table?.count ?? 0) * rowHeight}px`}>
            {blocks.map((block) => (
              <div key={String(block)} role="presentation">
                {indexes(block * blockRows, (block + 1) * blockRows).map(rowAt)}
              </div>
            ))}
          </div>
          {!table && <Pending problem={model.loader.problem} />}
        </div>
        <footer class="status">
          <span>{this.status()}</span>
          <span>{table && (table.cut ? 'Only the first ' : '') + counted(table.count, 'row')}</span>
        </footer>
      </div>
    );
  }
}
