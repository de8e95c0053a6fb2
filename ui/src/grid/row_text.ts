import type { EventKind, Row } from '../api';
import { amount } from '../format';
import { marksOf } from '../parts/frame_label';

/** The text of a row's key. The server gives amounts as bare numbers. */
export function keyText(row: Row, kind: EventKind): string {
  if (row.role) return row.name;
  const unit = kind.keys.find((key) => key.name === row.key)?.unit ?? 'text';
  if (row.name === '' || (row.key === 'cpu' && row.name === '-1')) return 'none';
  if (Number.isNaN(Number(row.name))) return row.name;
  const exact = unit === 'bytes' ? `${amount(Number(row.name), 'number')} B` : row.name;
  return unit === 'ns' || unit === 'time' ? amount(Number(row.name), unit) : exact;
}

/** Keeps a name in its cell, and keeps a spreadsheet from running it as a formula. */
function cell(text: string): string {
  const plain = text.replace(/\p{Cc}/gu, ' ');
  return /^\s*[=+\-@"]/.test(plain) ? `'${plain}` : plain;
}

/** Tab-separated, with a heading, and with numbers that are not rounded to a unit. */
export function rowsAsText(
  rows: Row[],
  titles: string[],
  units: string[],
  kind: EventKind,
): string {
  const withUnit = (title: string, index: number) => {
    const unit = { us: 'µs', ns: 'ns', bytes: 'bytes', percent: '%' }[
      (units[index] ?? '').replace(/^[+±]/, '')
    ];
    return cell(unit ? `${title} (${unit})` : title);
  };
  const top = rows.reduce((least, row) => Math.min(least, row.depth), Infinity);
  const lines = rows.map((row) => [
    ...row.values.map((value) => String(Math.round(value * 100) / 100)),
    '  '.repeat(Math.min(row.depth - top, 100)) + cell(keyText(row, kind)),
    cell(row.module ?? ''),
    marksOf(row).join(' '),
  ]);
  const heading = [...titles.map(withUnit), 'Name', 'Module', 'Kind'];
  return [heading, ...lines].map((line) => `${line.join('\t')}\n`).join('');
}
