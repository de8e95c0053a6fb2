import { h } from 'preact';

import { marks } from './frame_label';
import type { Tab } from './shell';

type Keys = [keys: string, action: string][];

const ofPage: Keys = [
  ['/', 'Search'],
  ['?', 'Open this help'],
  ['Esc', 'Leave a text box, or close a panel'],
];
const ofRows: Keys = [
  ['↑, ↓, PgUp, PgDn, Home, End', 'Move'],
  ['→, ←', 'Expand along the top row; collapse. Hold to go on'],
  ['Enter', 'Expand or collapse a row; zoom to a box'],
  ['*', 'Expand all below'],
  ['Shift+↑, ↓, Ctrl+A', 'Select several rows, or all'],
  ['Ctrl+C', 'Copy the selected rows'],
  ['Shift+F10', 'Open the menu'],
  ['f, d', 'Keep, or drop, the stacks with this function'],
];
const ofTransforms: Keys = [
  ['b, s', 'Callers and callees; source'],
  ['t, m', 'Start the tree here; merge into its callers'],
  ['r, c', 'Collapse recursion; collapse the module'],
];
const ofTimeline: Keys = [
  ['z, x', 'Zoom to the selected range, and back'],
  ['Esc', 'Clear the selected range'],
  ['↑, ↓, →, ←', "Move; list or hide a process's threads"],
  ['Enter', 'Select a thread'],
  ['Space, Ctrl+click', 'Add a thread'],
];

function KeyList({ title, keys }: { title: string; keys: Keys }): JSX.Element {
  return (
    <section hidden={keys.length === 0}>
      <h2>{title}</h2>
      <dl>
        {keys.map(([key, action]) => [
          <dt>
            <kbd>{key}</kbd>
          </dt>,
          <dd>{action}</dd>,
        ])}
      </dl>
    </section>
  );
}

export function Help({ tabs, standsAlone }: { tabs: Tab[]; standsAlone: boolean }): JSX.Element {
  return (
    <div class="lists">
      <KeyList
        title="Page"
        keys={[...tabs.map(({ key, title }): Keys[0] => [key, title]), ...ofPage]}
      />
      <KeyList title="Rows and boxes" keys={standsAlone ? ofRows : [...ofRows, ...ofTransforms]} />
      <KeyList title="Timeline" keys={standsAlone ? [] : ofTimeline} />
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
