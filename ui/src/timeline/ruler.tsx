import { h } from 'preact';

import { seconds } from '../format';
import type { Range } from '../session';

const pixelsPerTick = 110;
const labelPixels = 36;

export function Ruler({ range: [from, to], width }: { range: Range; width: number }): JSX.Element {
  const rough = Math.max(((to - from) * pixelsPerTick) / Math.max(width, pixelsPerTick), 1);
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * ([1, 2, 5].find((factor) => factor * decade >= rough * 0.7) ?? 10);
  const first = Math.ceil(from / step);
  // A label needs room to its right.
  const last = to - ((to - from) * labelPixels) / Math.max(width, pixelsPerTick);
  const ticks = Array.from(
    { length: Math.ceil(last / step) - first },
    (_, i) => (first + i) * step,
  );
  return (
    <div class="ruler" aria-hidden="true">
      {ticks.map((time) => (
        <span style={`left:${(100 * (time - from)) / (to - from)}%`}>{seconds(time, step)} s</span>
      ))}
    </div>
  );
}
