// What can be done with a row of a table, or a box of a chart.

import type { Frame } from './api';
import type { MenuItem } from './parts/menu';
import { exactly } from './patterns';
import type { Session } from './session';
import type { ViewState } from './state';

/** The place of a frame in a table: its column, and the groups that it is under. */
export type Place = Pick<ViewState, 'baseKey' | 'within' | 'withinKeys'>;

export const anywhere: Place = { baseKey: 'stack', within: [], withinKeys: [] };

export function isFunction(frame: Frame): boolean {
  return (
    frame.role !== undefined &&
    frame.role !== 'marker' &&
    frame.role !== 'process' &&
    frame.name !== '[no stack]'
  );
}

export function showButterfly(session: Session, base: string, place: Place): void {
  session.go({ tab: 'butterfly', base, ...place, callerFolds: '', calleeFolds: '' });
}

export function butterflyItems(
  session: Session,
  frame: Frame,
  place: () => Promise<Place>,
): MenuItem[] {
  if (session.info.standsAlone) return [];
  const base = frame.role && frame.role !== 'process' ? exactly(frame.name) : '';
  const show = async () => showButterfly(session, base, await place());
  return [{ title: 'Callers and callees', key: 'b', run: () => void session.attempt(show()) }];
}

/**
 * The source, the filters and the tree transforms. Source and filters go by the events' own stacks,
 * so they are not for a frame of another one, such as a waker's.
 */
export function functionItems(session: Session, frame: Frame, inOwnStack = true): MenuItem[] {
  const name = exactly(frame.name);
  const module = frame.module ?? '';
  const { state } = session;
  const reshape = (change: Partial<ViewState>) => () =>
    session.go({ ...change, folds: '', flameZoom: [] });
  const adding = (list: 'focus' | 'ignore' | 'merge' | 'collapseModules', item: string) =>
    reshape({ [list]: [...new Set([...state[list], item])] });
  if (frame.made && state.collapseModules.includes(exactly(module))) {
    const collapseModules = state.collapseModules.filter((other) => other !== exactly(module));
    return [{ title: `Expand ${module}`, key: 'c', run: reshape({ collapseModules }) }];
  }
  if (!isFunction(frame) || frame.made) return [];
  const filters = [
    { title: 'Only stacks with this function', key: 'f', run: adding('focus', name), parted: true },
    { title: 'Drop stacks with this function', key: 'd', run: adding('ignore', name) },
  ];
  if (session.info.standsAlone) return filters;
  const ofOwnStack = [
    {
      title: 'Source',
      key: 's',
      run: () => session.go({ tab: 'source', source: name, sourceModule: module }),
    },
    ...filters,
    { title: 'Start the tree here', key: 't', run: reshape({ startAt: name }), parted: true },
  ];
  const items: MenuItem[] = [
    ...(inOwnStack ? ofOwnStack : []),
    { title: 'Merge into its callers', key: 'm', run: adding('merge', name) },
    { title: 'Collapse recursion', key: 'r', run: reshape({ collapseRecursion: true }) },
  ];
  if (module) {
    items.push({
      title: `Collapse ${module}`,
      key: 'c',
      run: adding('collapseModules', exactly(module)),
    });
  }
  if (frame.nameless)
    items.push({ title: 'Load symbols…', run: () => session.go({ tab: 'symbols' }) });
  return items;
}

export function copyNameItem(session: Session, frame: Frame): MenuItem {
  return { title: 'Copy the name', run: () => session.copy(frame.name, 'the name'), parted: true };
}

/** For a frame that is in no group. */
export function frameItems(session: Session, frame: Frame): MenuItem[] {
  const place =
    frame.role === 'process' && frame.name !== 'all'
      ? { ...anywhere, withinKeys: ['process_name'], within: [frame.name] }
      : anywhere;
  return [
    ...butterflyItems(session, frame, () => Promise.resolve(place)),
    ...functionItems(session, frame),
    copyNameItem(session, frame),
  ];
}
