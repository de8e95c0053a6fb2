import { h } from 'preact';

import { duration } from '../format';
import { Legend, stateLegend } from '../parts/legend';
import { SearchBox } from '../parts/search_box';
import type { Session } from '../session';
import { RangeBoxes } from './range_boxes';

interface Props {
  session: Session;
  search: string;
  hasWaits: boolean;
  onSearch: (text: string) => void;
}

/** The zooms so far, and the selected range as numbers. */
export function RangeBar({ session, search, hasWaits, onSearch }: Props): JSX.Element {
  const { range, state } = session;
  const { zooms } = state;
  const crumb = (level: number) => {
    const [from = session.whole[0], to = session.whole[1]] = zooms.slice(
      Math.max(2 * level - 2, 0),
      2 * level,
    );
    return (
      <button
        aria-current={String(2 * level === zooms.length)}
        onClick={() => session.go({ zooms: zooms.slice(0, 2 * level), range: [] })}
      >
        {level === 0 && 'All '}
        {duration(to - from)}
      </button>
    );
  };
  return (
    <div class="bar range-bar">
      <SearchBox
        label="Find a process or thread"
        hint="A part of its name or ID"
        value={search}
        onChange={onSearch}
      />
      <span class="hint no-times">This profile holds totals, without times.</span>
      <div class="crumbs">
        {Array.from({ length: zooms.length / 2 + 1 }, (_, level) => crumb(level))}
      </div>
      <Legend entries={hasWaits ? stateLegend : []} />
      <span class="hint length">
        {range ? `${duration(range[1] - range[0])} selected` : 'Drag to select a range'}
      </span>
      <RangeBoxes session={session} />
      <button disabled={!range} title="Key: z" onClick={() => session.zoomIn()}>
        Zoom in
      </button>
      <button disabled={zooms.length === 0} title="Key: x" onClick={() => session.zoomOut()}>
        Zoom out
      </button>
    </div>
  );
}
