import { h } from 'preact';

import { marks } from './frame_label';

const keys: [keys: string, action: string][] = [
  ['1 to 8', 'Open a view'],
  ['/', 'Search'],
  ['z, x', 'Zoom to the selected range, and back'],
  ['Esc', 'Clear the selected range'],
  ['→, ←', 'Expand along the top row; collapse. Hold to go on'],
  ['*', 'Expand all below'],
  ['Shift+↑, ↓', 'Select several rows'],
  ['Ctrl+C', 'Copy the selected rows'],
  ['Shift+F10', 'Open the menu of a row or a box'],
  ['b, s', 'Callers and callees; source'],
  ['Enter', 'Zoom to a box; select a thread'],
  ['Ctrl+click', 'Select several threads'],
];

export function Help(): JSX.Element {
  return (
    <div class="lists">
      <section>
        <h2>Keys</h2>
        <dl>
          {keys.map(([key, action]) => [
            <dt>
              <kbd>{key}</kbd>
            </dt>,
            <dd>{action}</dd>,
          ])}
        </dl>
      </section>
      <section>
        <h2>Frames</h2>
        <dl>
          {[...marks].map(([mark, meaning]) => [
            <dt>
              <span class={`mark ${mark}`}>{mark}</span>
            </dt>,
            <dd>{meaning}</dd>,
          ])}
        </dl>
      </section>
    </div>
  );
}
