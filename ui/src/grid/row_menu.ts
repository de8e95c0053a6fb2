import { anywhere, butterflyItems, copyNameItem, functionItems, type Place } from '../actions';
import type { Frame, Row } from '../api';
import type { MenuItem } from '../parts/menu';
import type { Session } from '../session';

export interface RowContext {
  row: Row;
  /** Where the table's top rows are. */
  place: Place;
  /** The rows from the top down to this one. */
  lineage: () => Promise<Row[]>;
  expandAll: () => void;
  copyRows: () => void;
}

function frameOf(row: Row): Frame {
  return row.key === 'function' && !row.role ? { ...row, role: 'native' } : row;
}

export function rowItems(session: Session, context: RowContext): MenuItem[] {
  const { row, place, lineage } = context;
  const frame = frameOf(row);
  // A butterfly stays within the groups that its row is under, such as one heap.
  const placeOfRow = async (): Promise<Place> => {
    const groups = (await lineage()).filter((each) => !frameOf(each).role);
    return {
      baseKey: row.role && row.key !== 'function' ? row.key : anywhere.baseKey,
      withinKeys: [...place.withinKeys, ...groups.map((group) => group.key)],
      within: [...place.within, ...groups.map((group) => group.name)],
    };
  };
  const copyPath = async () => {
    const names = (await lineage()).map((each) => each.name.replace(/\p{Cc}/gu, ' '));
    session.copy(`${(names.length > 0 ? names : [row.name]).join('\n')}\n`, 'the path');
  };
  return [
    ...butterflyItems(session, frame, placeOfRow),
    ...functionItems(session, frame, row.key === 'stack' || row.key === 'function'),
    ...(row.opens
      ? [{ title: 'Expand all below', key: '*', run: context.expandAll, parted: true }]
      : []),
    copyNameItem(session, frame),
    { title: 'Copy the selected rows', run: context.copyRows },
    { title: 'Copy the path to here', run: () => void session.attempt(copyPath()) },
  ];
}
