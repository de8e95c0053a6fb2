import { h } from 'preact';

import { anywhere } from '../actions';
import { Grid } from '../grid/grid';
import { SearchBox } from '../parts/search_box';
import { typed } from '../patterns';
import type { Session } from '../session';

const columns = [
  { name: 'self', title: 'Self' },
  { name: 'self_share', title: 'Self share' },
  { name: 'total', title: 'Total' },
  { name: 'total_share', title: 'Total share' },
];

export function FunctionSearch({ session }: { session: Session }): JSX.Element {
  return (
    <SearchBox
      label="Search functions"
      value={session.state.search}
      onChange={(search) => session.adjust({ search })}
    />
  );
}

export function FunctionsView({ session }: { session: Session }): JSX.Element {
  const { search, functionSort: sort, functionReverse: reverse, functionFolds } = session.state;
  return (
    <div class="view">
      <div class="bar">
        <FunctionSearch session={session} />
        <span class="hint end">Total includes callees; recursion counts once.</span>
      </div>
      <Grid
        session={session}
        label="Hot functions"
        place={anywhere}
        headings={{
          columns: columns.filter(
            ({ name }) => session.state.weight !== 'growth' || !name.endsWith('share'),
          ),
          treeTitle: 'Function',
          sort,
          reverse,
          onSort: (functionSort, functionReverse) =>
            session.go({ functionSort, functionReverse, functionFolds: '' }),
        }}
        source={{
          name: 'functions',
          query: { ...session.selection, search: typed(search), sort, reverse },
          unfold: 0,
          folds: functionFolds,
          onFolds: (text) => session.adjust({ functionFolds: text }),
        }}
      />
    </div>
  );
}
