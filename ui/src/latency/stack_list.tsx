import { h } from 'preact';

import { shortName } from '../format';
import { withoutMark } from '../patterns';
import type { Stack } from './api';

export function chainText({ chain }: Stack): string {
  return chain
    .split(' < ')
    .map((frame) => shortName(withoutMark(frame)))
    .join(' < ');
}

/** It opens to the whole stack. */
export function StackList({ title, stack }: { title: string; stack?: Stack }): JSX.Element {
  if (!stack?.frames.length) return <p>{title}</p>;
  return (
    <details class="stack">
      <summary>
        {title} <span class="hint">in {chainText(stack)}</span>
      </summary>
      <ol>
        {[...stack.frames].reverse().map((frame) => (
          <li class={frame.endsWith('_[k]') ? 'kernel' : ''}>{withoutMark(frame)}</li>
        ))}
      </ol>
    </details>
  );
}
