import type { Query, Row, Table } from '../api';
import { ask, Loader } from '../ask';
import { Folds } from './folds';

/** Rows come in windows of three pages, so that a page above and below is always at hand. */
const pageRows = 150;
const rowsPerRequest = 10_000;

export interface TreeSource {
  name: 'table' | 'functions' | 'difference';
  query: Query;
  /** How many levels of the top path start open. */
  unfold: number;
  folds: string;
  onFolds: (folds: string) => void;
}

export interface TreeListener {
  changed: () => void;
  /** The row should be scrolled into sight. */
  reveal: (index: number) => void;
}

/** The rows near the part of a tree that is in sight, and the cursor. The server has the rest. */
export class TreeModel {
  cursor = 0;
  /** The other end of the selected rows. */
  anchor = 0;
  readonly loader: Loader<'table' | 'functions' | 'difference'>;
  private folds: Folds;
  private page = 0;
  private answered = '';
  private work = Promise.resolve();
  private waiting = 0;

  constructor(
    private source: TreeSource,
    private readonly listener: TreeListener,
  ) {
    this.folds = new Folds(source.folds);
    this.loader = new Loader(source.name, () => this.onAnswer());
  }

  get table(): Table | undefined {
    return this.loader.answer;
  }

  get selected(): [first: number, last: number] {
    return [Math.min(this.cursor, this.anchor), Math.max(this.cursor, this.anchor)];
  }

  rowAt(index: number): Row | undefined {
    return this.table?.rows[index - Number(this.loader.query.first)];
  }

  /** `top` is the first row in sight. */
  show(source: TreeSource, top: number): void {
    if (source.folds !== this.source.folds && source.folds !== this.folds.toString()) {
      this.folds = new Folds(source.folds);
      this.answered = '';
    }
    this.source = source;
    this.page = Math.floor(top / pageRows);
    this.load();
  }

  /** Steps run in turn, each on the rows that the one before left. A held key waits for them. */
  queue(step: () => Promise<void>, repeated = false): void {
    if (repeated && this.waiting > 1) return;
    this.waiting++;
    this.work = this.work
      .then(() => this.loader.settled())
      .then(step)
      .finally(() => this.waiting--);
  }

  /** Without `scroll`, the rows stay where they are, as they must under the pointer. */
  async moveTo(index: number, extend = false, scroll = true): Promise<void> {
    this.cursor = Math.max(0, Math.min(index, (this.table?.count ?? 0) - 1));
    if (!extend) this.anchor = this.cursor;
    if (scroll) this.listener.reveal(this.cursor);
    await this.loader.settled();
    this.folds.cursor = this.rowAt(this.cursor)?.id;
    this.source.onFolds(this.folds.toString());
  }

  /** Opens or closes the row at the cursor. */
  async fold(fold: 'open' | 'closed' | 'deep'): Promise<void> {
    await this.moveTo(this.cursor, false, !this.rowAt(this.cursor));
    const row = this.rowAt(this.cursor);
    if (!row?.opens || (fold !== 'deep' && row.open === (fold === 'open'))) return;
    this.folds.set(row, fold, this.table?.unfolded ?? []);
    this.source.onFolds(this.folds.toString());
    this.load();
    await this.loader.settled();
  }

  /** One step along the path that sorts first. */
  async stepIn(): Promise<void> {
    await this.fold('open');
    if (this.rowAt(this.cursor)?.open) await this.moveTo(this.cursor + 1);
  }

  async stepOut(): Promise<void> {
    await this.moveTo(this.cursor);
    const row = this.rowAt(this.cursor);
    if (row && !row.open && row.parent >= 0) await this.moveTo(row.parent);
    await this.fold('closed');
  }

  async lineage(): Promise<Row[]> {
    return (await ask(this.source.name, { ...this.query(), lineage: this.cursor })).lineage;
  }

  async selectedRows(): Promise<Row[]> {
    const [start, last] = this.selected;
    const query = this.query();
    let rows: Row[] = [];
    for (let first = start; first <= last; first += rowsPerRequest) {
      const limit = Math.min(last + 1 - first, rowsPerRequest);
      rows = rows.concat((await ask(this.source.name, { ...query, first, limit })).rows);
    }
    return rows;
  }

  private query(): Query {
    return { ...this.source.query, ...this.folds.toQuery(this.source.unfold) };
  }

  private load(): void {
    const window = { first: Math.max(this.page - 1, 0) * pageRows, limit: 3 * pageRows };
    const subject = JSON.stringify(this.source.query);
    this.loader.want({ ...this.query(), ...window }, { find: this.folds.cursor, subject });
  }

  /** In a new selection or order, the cursor stays with its row. */
  private onAnswer(): void {
    const subject = String(this.loader.query.subject);
    if (this.table && subject !== this.answered) {
      this.answered = subject;
      this.cursor = this.anchor = this.table.found ?? 0;
      this.listener.reveal(this.cursor);
    }
    this.listener.changed();
  }
}
