// The command that gives the figures of the view in sight.

import type { ChosenTasks } from './api';
import { utcText } from './clock';
import { exactSeconds } from './format';
import type { Session } from './session';

function shellWord(word: string): string {
  if (/^[\w./:,+=@-]+$/.test(word)) return word;
  // A line break that is pasted into a terminal would end the command.
  return `'${word.replace(/\p{Cc}/gu, '?').replaceAll("'", "'\\''")}'`;
}

function repeated(flag: string, values: (string | number)[]): string[] {
  return values.flatMap((value) => [flag, String(value)]);
}

function pathWord(path: string): string {
  return path.startsWith('-') && path !== '-' ? `./${path}` : path;
}

function timeFlags({ info }: Session, prefix: string, [from, to]: number[] = []): string[] {
  const text = (ns: number) => (info.isStore ? utcText(info, ns) : exactSeconds(ns));
  return from === undefined || to === undefined
    ? []
    : [`${prefix}from`, text(from), `${prefix}to`, text(to)];
}

export function weightFlags({ state, kind, info }: Session): string[] {
  if (kind.count === null) return ['--weight', 'wall'];
  const isAlone = info.events.filter((each) => !each.empty).length === 1;
  const event =
    isAlone || (kind.name === 'Profile' && state.where.length === 0) ? [] : ['--event', kind.name];
  return state.weight === (kind.usual_weight || 'count')
    ? event
    : [...event, '--weight', state.weight];
}

function filterFlags(session: Session, tasks?: ChosenTasks): string[] {
  const { state, stackFilters } = session;
  return [
    ...repeated(`--${tasks?.noun ?? ''}`, tasks?.numbers ?? []),
    ...repeated('--symbols', tasks?.symbols ?? []),
    ...repeated('--where', state.where),
    ...repeated('--focus', stackFilters.focus),
    ...repeated('--ignore', stackFilters.ignore),
  ];
}

function transformFlags({ state }: Session): string[] {
  return [
    ...(state.frames === 'mixed' ? [] : ['--frames', state.frames]),
    ...(state.rejoin ? ['--rejoin'] : []),
    ...(state.startAt ? ['--start-at', state.startAt] : []),
    ...repeated('--merge', state.merge),
    ...repeated('--collapse-module', state.collapseModules),
    ...(state.collapseRecursion ? ['--collapse-recursion'] : []),
  ];
}

/** Absent for two times of a store that were opened apart, whose origins the page does not keep. */
function comparison(session: Session): string[] | undefined {
  const { info, state, selectedTime } = session;
  const flags = [...weightFlags(session), ...(state.normalize ? ['--normalize'] : [])];
  if (state.oldRange.length === 0) {
    const files = [info.oldFile, info.file].map(pathWord);
    return info.oldFile
      ? ['diff', ...files, ...timeFlags(session, '--new-', selectedTime), ...flags]
      : undefined;
  }
  if (String(state.oldSpan) !== String(state.span)) return undefined;
  const ranges = [
    ...timeFlags(session, '--', state.oldRange),
    ...timeFlags(session, '--new-', selectedTime ?? session.whole),
  ];
  return ['diff', pathWord(info.file), ...ranges, ...flags];
}

function verbOf(session: Session): string[] | undefined {
  const { info, state } = session;
  const weight = weightFlags(session);
  const table = ['table', '--by', state.by.join(), '--columns', state.columns.join(), ...weight];
  const [shortest, below] = state.bin;
  const bin =
    shortest === undefined || below === undefined
      ? []
      : [`duration >= ${exactSeconds(shortest)}s`, `duration < ${exactSeconds(below)}s`];
  const verbs: Record<string, string[] | undefined> = {
    table: state.inverted ? ['tree', '--inverted', ...weight] : table,
    functions: ['top', ...weight],
    flame: ['tree', ...(state.inverted ? ['--inverted'] : []), ...weight],
    chart: ['timeline', ...weight],
    butterfly:
      state.base && state.within.length === 0 && state.baseKey === 'stack'
        ? ['butterfly', '--function', state.base, ...weight]
        : undefined,
    source: state.source ? ['annotate', '--function', state.source, ...weight] : undefined,
    health: ['doctor', '--event', session.kind.count === null ? 'Profile' : state.event],
    symbols: ['info'],
    waits: ['waits', ...(state.waitsByLock ? ['--by', 'lock'] : [])],
    slowest: [
      'slowest',
      '--event',
      state.timed || (info.timed[0] ?? ''),
      ...repeated('--where', bin),
    ],
    growth: ['heap'],
  };
  const [verb, ...flags] = (Object.hasOwn(verbs, state.tab) && verbs[state.tab]) || [];
  if (verb === undefined) return undefined;
  return [verb, pathWord(info.file), ...flags, ...timeFlags(session, '--', session.selectedTime)];
}

/** Empty if no one command has these figures. */
export function commandOf(session: Session, tasks?: ChosenTasks): string {
  const { tab, oldRange } = session.state;
  const verb = tab === 'compare' ? comparison(session) : verbOf(session);
  // Another recording's tasks have other IDs.
  if (!verb || (tab === 'compare' && oldRange.length === 0 && tasks?.numbers.length)) return '';
  const transforms = tab === 'health' || tab === 'symbols' ? [] : transformFlags(session);
  return ['cairn', ...verb, ...filterFlags(session, tasks), ...transforms].map(shellWord).join(' ');
}
