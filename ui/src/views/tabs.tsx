import { h } from 'preact';

import type { Tab } from '../parts/shell';
import { FlameView } from './flame';
import { FunctionsView } from './functions';
import { TableView } from './table';

/** The views that need only totals, and so no server. */
export const tabsOfTotals: Tab[] = [
  {
    id: 'table',
    key: '1',
    title: 'Summary table',
    view: (session) => <TableView session={session} />,
  },
  {
    id: 'functions',
    key: '2',
    title: 'Hot functions',
    view: (session) => <FunctionsView session={session} />,
  },
  {
    id: 'flame',
    key: '3',
    title: 'Flame graph',
    view: (session) => <FlameView session={session} />,
  },
];
