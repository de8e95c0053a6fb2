import { h } from 'preact';

import type { Frame, Trend } from '../api';
import { shortName, splitScope } from '../format';

export const marks = new Map([
  ['kernel', 'Code of the kernel'],
  ['inlined', 'Compiled into its caller'],
  ['generated', 'Made at run time, as by a JIT'],
  ['python', "A Python function, from the interpreter's own records"],
  ['java', "A method of the JVM's, from its own records"],
  ['javascript', "A JavaScript function, from V8's own records"],
  ['ruby', "A Ruby method or block, from the interpreter's own records"],
  ['php', "A PHP function, from the interpreter's own records"],
  ['perl', "A Perl sub, from the interpreter's own records"],
  ['label', 'Not code, but a label that the program pushed'],
  ['derived', 'Its caller was found from the machine code'],
]);

export const trendTitles: Record<Trend, string> = {
  grew: 'grew',
  shrank: 'shrank',
  noise: 'within noise',
  unmatched: 'cannot be matched',
};

export function marksOf(frame: Frame): string[] {
  return [...marks.keys()].filter(
    (mark) => mark === frame.role || (mark === 'derived' && frame.derived),
  );
}

/** All that is known of a frame, on one line. */
export function describe(frame: Frame): string {
  const notes = [...marksOf(frame), ...(frame.nameless ? ['no symbol'] : [])];
  const module = frame.module ? ` in ${frame.module}` : '';
  return frame.name + module + (notes.length > 0 ? ` (${notes.join(', ')})` : '');
}

/** When room is short, the module gives way first, and then the scope. */
export function FrameLabel({ frame }: { frame: Frame }): JSX.Element {
  const [scope, last] = splitScope(shortName(frame.name));
  const isBreak = frame.role === 'marker' && frame.name === '[broken]';
  return (
    <span
      class={`frame ${isBreak ? 'broken' : (frame.role ?? '')}${frame.nameless ? ' nameless' : ''}`}
    >
      <span class="name" title={frame.name}>
        {scope && <span class="scope">{scope}</span>}
        <span class="last">{last}</span>
      </span>
      {marksOf(frame).map((mark) => (
        <span class={`mark ${mark}`} title={marks.get(mark)}>
          {mark}
        </span>
      ))}
      {frame.trend && <span class={`mark ${frame.trend}`}>{trendTitles[frame.trend]}</span>}
      <span class="module">{frame.nameless ? 'no symbol' : frame.module}</span>
    </span>
  );
}
