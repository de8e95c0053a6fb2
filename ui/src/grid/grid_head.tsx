import { h } from 'preact';

import type { Table } from '../api';
import { Cells } from './grid_row';

export interface Heading {
  /** What the server sorts by. */
  name: string;
  title: string;
}

export interface Headings {
  columns: Heading[];
  treeTitle: string;
  sort: string;
  reverse: boolean;
  onSort: (sort: string, reverse: boolean) => void;
}

export function GridHead({ headings, table }: { headings: Headings; table?: Table }): JSX.Element {
  const { columns, treeTitle, sort, reverse, onSort } = headings;
  const heading = ({ name, title }: Heading) => {
    const order = (name === 'name') === reverse ? 'descending' : 'ascending';
    return (
      <div
        role="columnheader"
        class={name === 'name' ? 'tree' : ''}
        aria-sort={name === sort ? order : 'none'}
      >
        <button title={`Sort by ${title}`} onClick={() => onSort(name, name === sort && !reverse)}>
          {title}
        </button>
      </div>
    );
  };
  return (
    <div class="head" role="rowgroup">
      <div class="row" role="row">
        <div class="cells" role="presentation">
          {columns.map(heading)}
        </div>
        {heading({ name: 'name', title: treeTitle })}
      </div>
      <div class="row totals" role="row" hidden={!table}>
        <Cells values={table?.totals ?? []} units={table?.units ?? []} />
        <div class="tree" role="gridcell">
          Total
        </div>
      </div>
    </div>
  );
}
