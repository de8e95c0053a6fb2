import { h } from 'preact';

import type { Info } from '../api';
import { clockOffset, clockText, dateOf } from '../clock';
import { seconds } from '../format';
import type { Range } from '../session';

const pixelsPerTick = 110;
const labelPixels = 48;
const clockSteps = [
  1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200,
];
const dayNs = 86_400e9;

function decimalStep(rough: number): number {
  const decade = 10 ** Math.floor(Math.log10(rough));
  return decade * ([1, 2, 5].find((factor) => factor * decade >= rough * 0.7) ?? 10);
}

function clockStep(rough: number): number {
  if (rough < 1e9) return decimalStep(rough);
  const step = clockSteps.find((length) => length * 1e9 >= rough * 0.7);
  return step === undefined ? Math.ceil(rough / dayNs) * dayNs : step * 1e9;
}

interface Props {
  info: Info;
  range: Range;
  width: number;
}

/** A store's has times of day, down to milliseconds. */
export function Ruler({ info, range: [from, to], width }: Props): JSX.Element {
  const rough = Math.max(((to - from) * pixelsPerTick) / Math.max(width, pixelsPerTick), 1);
  const origin = info.isStore && rough >= 1e6 ? info.origin : null;
  const step = origin ? clockStep(rough) : decimalStep(rough);
  const offset = origin ? clockOffset(info, from) : 0;
  const first = Math.ceil((from + offset) / step);
  // A label needs room to its right.
  const last = to - ((to - from) * labelPixels) / Math.max(width, pixelsPerTick);
  const ticks = Array.from(
    { length: Math.ceil((last + offset) / step) - first },
    (_, i) => (first + i) * step - offset,
  );
  return (
    <div class="ruler" aria-hidden="true">
      {ticks.map((time) => (
        <span style={`left:${(100 * (time - from)) / (to - from)}%`}>
          {origin ? clockText(dateOf(info, time), step) : `${seconds(time, step)} s`}
        </span>
      ))}
    </div>
  );
}
