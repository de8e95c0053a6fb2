import { h } from 'preact';

import { duration, seconds } from '../format';
import { Field } from '../parts/field';
import { SearchBox } from '../parts/search_box';
import type { Session } from '../session';

interface Props {
  session: Session;
  search: string;
  hasWaits: boolean;
  onSearch: (text: string) => void;
}

/** The zooms so far, and the selected range as numbers. */
export function RangeBar({ session, search, hasWaits, onSearch }: Props): JSX.Element {
  const { range, window, state } = session;
  const { zooms } = state;
  const step = (window[1] - window[0]) / 1000;
  const setEnd = (end: 0 | 1, text: string) => {
    const ends = [...(range ?? window)];
    ends[end] = text === '' ? window[end] : Math.round(Number(text) * 1e9);
    const [from = NaN, to = NaN] = ends;
    if (from >= 0 && from < to && Number.isSafeInteger(to)) session.go({ range: [from, to] });
    else session.notify('give the range in seconds, such as 1.5, with its start before its end');
  };
  const field = (end: 0 | 1, label: string) => (
    <Field
      class="time"
      label={label}
      placeholder={seconds(window[end], step)}
      value={range ? seconds(range[end], step) : ''}
      onChange={(text) => setEnd(end, text)}
    />
  );
  const crumb = (level: number) => {
    const [from = 0, to = session.info.duration] = zooms.slice(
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
      <span class="legend" hidden={!hasWaits}>
        <i class="cpu" /> running <i class="ready" /> ready <i class="blocked" /> blocked
      </span>
      <span class="hint">
        {range ? `${duration(range[1] - range[0])} selected` : 'Drag to select a range'}
      </span>
      {field(0, 'From, in seconds')}
      <span class="hint">to</span>
      {field(1, 'To, in seconds')}
      <span class="hint">s</span>
      <button disabled={!range} title="Key: z" onClick={() => session.zoomIn()}>
        Zoom in
      </button>
      <button disabled={zooms.length === 0} title="Key: x" onClick={() => session.zoomOut()}>
        Zoom out
      </button>
    </div>
  );
}
