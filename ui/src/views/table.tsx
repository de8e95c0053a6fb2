import { h } from 'preact';

import { anywhere } from '../actions';
import type { Query } from '../api';
import { Grid } from '../grid/grid';
import type { Headings } from '../grid/grid_head';
import { keyTitle, totalTitle } from '../layouts';
import { Popover } from '../parts/popover';
import { Switch } from '../parts/switch';
import type { Session } from '../session';
import { ColumnChooser } from './column_chooser';

const mostUnfolded = 1000;

/** The columns of totals and the order, which the table and the butterfly share. */
export function totalsInView(session: Session, treeTitle: string, without = ''): [Query, Headings] {
  const { weight, sort, reverse } = session.state;
  const repeatsWeight = (name: string) =>
    name === 'count' && weight === 'count' && session.state.columns.includes('weight');
  // Gains and losses cancel, so shares of their sum would mean nothing.
  const isLeftOut = (name: string) =>
    name === without || repeatsWeight(name) || (name === 'percent' && weight === 'growth');
  const columns = session.state.columns.filter((name) => !isLeftOut(name));
  const sortedBy = isLeftOut(sort) ? 'weight' : sort;
  return [
    { ...session.selection, columns, sort: sortedBy, reverse },
    {
      columns: columns.map((name) => ({ name, title: totalTitle(name, weight) })),
      treeTitle,
      sort: sortedBy,
      reverse,
      onSort: (name, reversed) => session.go({ sort: name, reverse: reversed }),
    },
  ];
}

export function InvertSwitch({ session }: { session: Session }): JSX.Element {
  return (
    <Switch
      label="Inverted"
      hint="Start at the innermost functions, and go on to their callers"
      on={session.state.inverted}
      onChange={(inverted) => session.go({ inverted, folds: '', flameZoom: [] })}
    />
  );
}

export function TableView({ session }: { session: Session }): JSX.Element {
  const { by, inverted, folds } = session.state;
  const [query, headings] = totalsInView(session, by.map(keyTitle).join(' › '));
  return (
    <div class="view">
      <div class="bar">
        {!session.info.standsAlone && (
          <Popover
            label="Columns"
            class="columns"
            content={() => <ColumnChooser session={session} />}
          />
        )}
        <InvertSwitch session={session} />
        <span class="hint" hidden={session.state.weight !== 'outstanding'}>
          Live at the end of the {session.selection.to === undefined ? 'recording' : 'range'}
        </span>
        <span class="hint end">Hold → to follow the top row down. Right-click a row for more.</span>
      </div>
      <Grid
        session={session}
        label="Summary table"
        place={anywhere}
        headings={headings}
        source={{
          name: 'table',
          query: { ...query, by, inverted },
          // Inverted, the top rows are the answer, and one open path would push them out of sight.
          unfold: inverted ? Math.max(by.indexOf('stack'), 0) : mostUnfolded,
          folds,
          onFolds: (text) => session.adjust({ folds: text }),
        }}
      />
    </div>
  );
}
