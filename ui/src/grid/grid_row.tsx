import { Component, h } from 'preact';

import type { EventKind, Row } from '../api';
import { amount, count, shortName } from '../format';
import { keyTitle } from '../layouts';
import { FrameLabel, marksOf } from '../parts/frame_label';
import { keyText } from './row_text';

export const rowHeight = 22;
export const cellWidth = 116;
export const indentStep = 12;

/** Enough for a row's name, marks and module, by a generous guess at each letter's width. */
export function widthOfName(row: Row): number {
  const letters = row.role
    ? shortName(row.name) + marksOf(row).join('  ') + (row.module ?? '')
    : keyTitle(row.key) + row.name;
  return 60 + 9 * letters.length;
}

export function Cells({ values, units }: { values: number[]; units: string[] }): JSX.Element {
  return (
    <div class="cells" role="presentation">
      {values.map((value, column) => {
        const unit = units[column] ?? '';
        const isShare = unit === 'percent';
        return (
          <div
            role="gridcell"
            class={`${isShare ? 'share' : ''} ${value === 0 ? 'zero' : ''}`}
            style={isShare ? `background-size:${value}% 16px` : ''}
            title={unit === 'bytes' ? `${count(value)} bytes` : ''}
          >
            {value === 0 ? '–' : amount(value, unit)}
          </div>
        );
      })}
    </div>
  );
}

interface Props {
  id: string;
  row: Row;
  index: number;
  units: string[];
  kind: EventKind;
  /** In levels. */
  indent: number;
  selected: boolean;
}

export class GridRow extends Component<Props, object> {
  shouldComponentUpdate({ row, index, indent, selected }: Props): boolean {
    return (
      row !== this.props.row ||
      index !== this.props.index ||
      indent !== this.props.indent ||
      selected !== this.props.selected
    );
  }

  render(): JSX.Element {
    const { id, row, index, units, kind, indent, selected } = this.props;
    return (
      <div
        id={id}
        class={`${index % 2 === 0 ? 'row' : 'row odd'} ${row.trend ?? ''}`}
        role="row"
        data-index={index}
        aria-rowindex={index + 3}
        aria-level={row.depth + 1}
        aria-selected={String(selected)}
        aria-expanded={row.opens ? String(row.open) : undefined}
        style={`top:${index * rowHeight}px`}
      >
        <Cells values={row.values} units={units} />
        <div class="tree" role="gridcell" style={`padding-left:${indent * indentStep}px`}>
          <span class={row.opens ? 'twisty opens' : 'twisty'} />
          {row.role ? (
            <FrameLabel frame={row} />
          ) : (
            <span class="group">
              <span class="key">{keyTitle(row.key)}</span>
              <span class="name">{keyText(row, kind)}</span>
            </span>
          )}
        </div>
      </div>
    );
  }
}
