import { h } from 'preact';

import type { Session } from '../session';
import type { Moment, NamedThread } from './api';

export function threadText({ thread, tid }: NamedThread): string {
  return `${thread} (${tid})`;
}

/** The index of the moment that the user chose, or else of the first. */
export function chosenIndex(session: Session, moments: Moment[]): number {
  const chosen = String(session.state.moment);
  return Math.max(
    moments.findIndex(({ thread, from, to }) => String([thread, from, to]) === chosen),
    0,
  );
}

interface Props {
  session: Session;
  label: string;
  /** All but the last are of numbers. */
  headings: string[];
  rows: { moment: Moment; cells: (string | JSX.Element)[]; heading?: string }[];
  remark?: string;
}

/** A list of waits or calls, of which one is explained beside it. */
export function Choices({ session, label, headings, rows, remark }: Props): JSX.Element {
  const chosen = chosenIndex(
    session,
    rows.map((row) => row.moment),
  );
  const choose = (index: number) => {
    const moment = rows[index]?.moment;
    if (moment) session.adjust({ moment: [moment.thread, moment.from, moment.to] });
    document.getElementById(`choice-${index}`)?.scrollIntoView({ block: 'nearest' });
  };
  const onKey = (event: KeyboardEvent) => {
    const next = { ArrowDown: chosen + 1, ArrowUp: chosen - 1, Home: 0, End: rows.length - 1 }[
      event.key
    ];
    if (next === undefined || event.altKey) return;
    event.preventDefault();
    choose(next);
  };
  const classOf = (column: number) => (column < headings.length - 1 ? 'number' : 'wraps');
  return (
    <div
      class="report choices"
      role="grid"
      aria-label={label}
      aria-activedescendant={`choice-${chosen}`}
      tabIndex={0}
      data-takes-focus
      onKeyDown={onKey}
    >
      <table class="figures" hidden={rows.length === 0}>
        <tr>
          {headings.map((heading, column) => (
            <th class={classOf(column)}>{heading}</th>
          ))}
        </tr>
        {rows.map(({ cells, heading }, index) => [
          heading && (
            <tr>
              <th colSpan={headings.length}>{heading}</th>
            </tr>
          ),
          <tr
            id={`choice-${index}`}
            aria-selected={String(index === chosen)}
            onClick={() => choose(index)}
          >
            {cells.map((cell, column) => (
              <td class={classOf(column)}>{cell}</td>
            ))}
          </tr>,
        ])}
      </table>
      <p class="message" hidden={!remark}>
        {remark}
      </p>
    </div>
  );
}
