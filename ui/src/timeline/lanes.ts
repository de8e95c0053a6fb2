// Turns the server's tracks into the rows of the timeline.

import type { EventTrack, Series, Span, Task, Tasks } from '../api';
import { bytes, count, counted, duration, percent } from '../format';
import type { Range } from '../session';

/** One series, drawn from the bottom of a lane, or as a thin strip along its top. */
export interface Layer {
  series: Series;
  /** The value that fills the lane. */
  full: number;
  colour: string;
  strip?: boolean;
}

export interface Lane {
  key: string;
  title: string;
  /** It stays in sight, however long the title is. */
  number?: number;
  note: string;
  commandLine?: string;
  total: string;
  layers: Layer[];
  /** What it shows in a bin. */
  tell: (bin: number) => string[];
  process?: number;
  thread?: number;
  /** The thread whose spans are listed after this lane. */
  owner?: number;
  /** What it draws in place of layers, over the time of `window`. `name` is for those without one. */
  spans?: { list: Span[]; name: string; thread: number; window: Range };
  /** When the heap was largest. */
  peakTime?: number;
  /** The same, as a share of the width. */
  peakPlace?: number;
  totalNote?: string;
  /** For a thread that is listed under its process. */
  parent?: number;
  event?: string;
  /** Whether its threads are listed, if it has several. */
  open?: boolean;
}

export function titleOf({ title, number, note }: Lane): string {
  return [title, number, note].filter(Boolean).join(' ');
}

const decoded = new WeakMap<Series, Float32Array>();

export function valuesOf(series: Series): Float32Array {
  const values =
    decoded.get(series) ??
    Float32Array.from(atob(series.levels), (byte) => (byte.charCodeAt(0) * series.peak) / 255);
  decoded.set(series, values);
  return values;
}

function valueAt(series: Series | null | undefined, bin: number): number {
  return series ? (valuesOf(series)[bin] ?? 0) : 0;
}

function taskLane(key: string, task: Task, isCpu: boolean, full: number): Lane {
  const { busy, blocked, ready } = task;
  const layers: Layer[] = [{ series: busy, full, colour: isCpu ? 'cpu' : 'events' }];
  if (blocked) layers.push({ series: blocked, full: 1, colour: 'blocked', strip: true });
  if (ready) layers.push({ series: ready, full: 1, colour: 'ready', strip: true });
  const shares = [
    ['CPU', busy],
    ['Blocked', blocked],
    ['Ready, without a CPU', ready],
  ] as const;
  return {
    key,
    title: task.name || 'unnamed',
    number: task.number,
    note: '',
    total: isCpu ? duration(task.weight) : count(task.weight),
    totalNote: blocked ? 'CPU time by the context switches. Samples only estimate that.' : '',
    layers,
    tell: (bin) =>
      isCpu
        ? shares.flatMap(([what, series]) =>
            series ? [`${what}: ${percent(100 * valueAt(series, bin))}`] : [],
          )
        : [`About ${counted(Math.round(valueAt(busy, bin)), 'event')}`],
  };
}

function noteLane(key: string, title: string, parent?: number): Lane {
  return { key, title, note: '', total: '', layers: [], tell: () => [], parent };
}

export function taskLanes(
  tasks: Tasks,
  isOpen: (process: number, rank: number) => boolean,
): Lane[] {
  const { isCpu, processes, unlisted } = tasks;
  const threads = processes.flatMap((process) => process.threads);
  const threadFull = isCpu ? 1 : Math.max(...threads.map((thread) => thread.busy.peak));
  const lanes = processes.flatMap((process, rank): Lane[] => {
    const { id, threads: own } = process;
    const identity = {
      process: id,
      number: process.number,
      note: process.arguments,
      commandLine: process.commandLine,
    };
    const [only] = own.length === 1 ? own : [];
    if (only?.number === process.number) {
      return [
        {
          ...taskLane(`p${id}`, { ...only, name: process.name }, isCpu, threadFull),
          ...identity,
          owner: only.id,
        },
      ];
    }
    const cores = Math.min(Math.round(process.busy.peak), own.length + process.unlisted);
    const full = Math.max(threadFull, isCpu ? cores : process.busy.peak);
    const head = {
      ...taskLane(`p${id}`, process, isCpu, full),
      ...identity,
      open: isOpen(id, rank),
    };
    if (!head.open) return [head];
    return [
      head,
      ...own.map((thread) => ({
        ...taskLane(`t${thread.id}`, thread, isCpu, threadFull),
        thread: thread.id,
        owner: thread.id,
        parent: id,
      })),
      ...(process.unlisted > 0
        ? [noteLane(`m${id}`, `${count(process.unlisted)} more; search for them`, id)]
        : []),
    ];
  });
  if (unlisted > 0) lanes.push(noteLane('more', `${count(unlisted)} more; search for them`));
  return lanes.length > 0 ? lanes : [noteLane('none', 'No task ran, or none matches')];
}

export function eventLane(track: EventTrack): Lane {
  const { shape, event, amount, lasting } = track;
  const lane = {
    key: `${shape} ${event}`,
    title: event,
    note: '',
    total: count(track.count),
    event,
  };
  const layers: Layer[] = [{ series: amount, full: amount.peak, colour: shape }];
  const about = (bin: number) => `About ${counted(Math.round(valueAt(amount, bin)), 'event')}`;
  if (shape === 'heap' || shape === 'resident') {
    const tell = (bin: number) => [`At most about ${bytes(valueAt(amount, bin))}`];
    const sizes = { ...lane, total: `peak ${bytes(amount.peak)}`, layers, tell };
    return shape === 'heap'
      ? {
          ...sizes,
          peakTime: track.peakTime,
          peakPlace:
            valuesOf(amount).findIndex((value) => value >= Math.fround(amount.peak)) /
            valuesOf(amount).length,
        }
      : { ...sizes, event: undefined };
  }
  if (shape === 'losses') {
    return {
      ...lane,
      title: 'Lost',
      note: event,
      event: undefined,
      layers,
      tell: (bin) => [`${about(bin)} lost`],
    };
  }
  if (lasting) layers.push({ series: lasting, full: 1, colour: 'events', strip: true });
  // A marker may be thinner than the pointer is steady.
  const namesNear = (bin: number) =>
    track.names.filter(([at]) => Math.abs(at - bin) <= 2).map(([, name]) => name);
  return { ...lane, layers, tell: (bin) => [about(bin), ...new Set(namesNear(bin))] };
}
