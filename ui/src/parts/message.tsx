import { h } from 'preact';

import { sentence } from '../format';

/** Stands in for a view that has nothing to show, or that failed. */
export function Message({ text, failed }: { text: string; failed?: boolean }): JSX.Element {
  return (
    <p class={failed ? 'message failed' : 'message'} role={failed ? 'alert' : 'status'}>
      {sentence(text)}
    </p>
  );
}

/** For a Loader that has no answer. */
export function Pending({ problem }: { problem?: { text: string; failed: boolean } }): JSX.Element {
  return problem ? <Message {...problem} /> : <p class="message loading">Loading…</p>;
}
