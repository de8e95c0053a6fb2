// Stacks as the commands' JSON has them: from the root, each frame with the mark of its kind.

import { h } from 'preact';

import { shortName } from '../format';
import { withoutMark } from '../patterns';

function isKernel(frame: string): boolean {
  return frame.endsWith('_[k]');
}

/** Innermost first, on one line. The kernel's frames are left out, unless there are no others. */
export function chainOf(stack: string[], most: number): string {
  const own = stack.every(isKernel) ? stack : stack.filter((frame) => !isKernel(frame));
  const names = own
    .slice(-most)
    .map((frame) => shortName(withoutMark(frame)))
    .reverse();
  return names.join(' < ') || 'no one place that is known';
}

/** It opens to the whole stack. */
export function StackList({ title, stack }: { title: string; stack: string[] }): JSX.Element {
  return (
    <details class="stack">
      <summary>
        {title} <span class="hint">{stack.length > 0 && `in ${chainOf(stack, 4)}`}</span>
      </summary>
      <ol>
        {[...stack].reverse().map((frame) => (
          <li class={isKernel(frame) ? 'kernel' : ''}>{withoutMark(frame)}</li>
        ))}
      </ol>
    </details>
  );
}
