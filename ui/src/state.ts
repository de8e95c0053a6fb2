// All that makes up a view. It lives in the URL's fragment.

export const blankState = {
  tab: 'table',
  event: '',
  weight: '',

  /** The time of a store that is open, in seconds since 1970; or nothing, for the first. */
  span: [] as number[],
  /** From and to, or nothing. */
  range: [] as number[],
  /** From and to of each range that was zoomed to, outermost first. */
  zooms: [] as number[],
  processes: [] as number[],
  threads: [] as number[],
  filter: '',
  focus: [] as string[],
  ignore: [] as string[],
  where: [] as string[],

  rejoin: false,
  startAt: '',
  merge: [] as string[],
  collapseModules: [] as string[],
  collapseRecursion: false,
  frames: 'mixed',

  by: [] as string[],
  columns: [] as string[],
  sort: 'weight',
  reverse: false,
  inverted: false,
  /** See grid/folds.ts. */
  folds: '',

  /** The butterfly's function, the column that holds it, and the group it is in. */
  base: '',
  baseKey: 'stack',
  withinKeys: [] as string[],
  within: [] as string[],
  callerFolds: '',
  calleeFolds: '',

  search: '',
  flameZoom: [] as number[],
  chartThread: '',
  functionSort: 'self',
  functionReverse: false,
  functionFolds: '',
  source: '',
  sourceModule: '',

  waitsByLock: false,
  /** The events of the slowest calls, and the bin of their histogram. */
  timed: '',
  bin: [] as number[],
  /** The thread, from and to of the wait or call that is explained. */
  moment: [] as number[],

  /** The old side of a comparison. Without a range, it is the other recording. */
  oldRange: [] as number[],
  oldSpan: [] as number[],
  oldTitle: '',
  normalize: false,
  compareFlames: false,
  compareSort: 'self',
  compareReverse: false,
  compareFolds: '',
};

export type ViewState = typeof blankState;

const numberLists = new Set([
  'span',
  'range',
  'zooms',
  'processes',
  'threads',
  'flameZoom',
  'bin',
  'moment',
  'oldRange',
  'oldSpan',
]);

export function toFragment(state: ViewState): string {
  const parts = new URLSearchParams();
  for (const [name, value] of Object.entries(state)) {
    if (!Array.isArray(value)) {
      if (value !== blankState[name as keyof ViewState]) parts.set(name, String(value));
    } else if (!numberLists.has(name)) {
      for (const item of value) parts.append(name, String(item));
    } else if (value.length > 0) {
      parts.set(name, value.join('_'));
    }
  }
  return `#${parts.toString()}`;
}

export function fromFragment(fragment: string): ViewState {
  const parts = new URLSearchParams(fragment.slice(1));
  const read = (name: string, blank: unknown) => {
    const text = parts.get(name);
    if (text === null) return blank;
    if (numberLists.has(name)) return (text.match(/\d{1,16}/g) ?? []).map(Number);
    if (Array.isArray(blank)) return parts.getAll(name);
    return typeof blank === 'boolean' ? text === 'true' : text;
  };
  const members = Object.entries(blankState).map(([name, blank]) => [name, read(name, blank)]);
  return Object.fromEntries(members) as ViewState;
}
