import type { Query, Row } from '../api';

type Fold = 'open' | 'closed' | 'deep';

const folds: Fold[] = ['open', 'closed', 'deep'];

/**
 * Which rows of a tree are expanded, and which has the cursor, by their IDs. As text it is a list
 * of IDs, each after a letter. Until the user opens or closes a row, the server opens the top path.
 */
export class Folds {
  cursor?: number;
  private readonly rows = new Map<number, Fold>();

  constructor(text: string) {
    for (const part of text.split('.')) {
      const id = parseInt(part.slice(1), 36);
      const fold = folds.find((name) => name.startsWith(part.charAt(0)));
      if (!Number.isSafeInteger(id) || id < 0) continue;
      if (fold) this.rows.set(id, fold);
      else this.cursor = id;
    }
  }

  toString(): string {
    const parts = [...this.rows].map(([id, fold]) => fold.charAt(0) + id.toString(36));
    return [...parts, ...(this.cursor === undefined ? [] : [`r${this.cursor.toString(36)}`])].join(
      '.',
    );
  }

  /** `unfold` is how many levels of the top path to open by default. */
  toQuery(unfold: number): Query {
    if (this.rows.size === 0) return { unfold };
    const idsOf = (wanted: Fold) =>
      [...this.rows].filter(([, fold]) => fold === wanted).map(([id]) => id);
    return Object.fromEntries(folds.map((fold) => [fold, idsOf(fold)]));
  }

  /** `unfolded` are the rows that the server opened, which now stay open. */
  set(row: Row, fold: Fold, unfolded: number[]): void {
    for (const id of unfolded) this.rows.set(id, 'open');
    if (fold === 'deep') {
      for (const [id, other] of this.rows) if (other === 'closed') this.rows.delete(id);
    }
    this.rows.set(row.id, fold);
  }
}
