// What the server answers. Times are nanoseconds from the start of the recording.

import type { Path, Slowest, Waits } from './latency/api';

export type Query = Record<string, string | number | boolean | string[] | number[] | undefined>;

export type Role =
  | 'native'
  | 'inlined'
  | 'kernel'
  | 'generated'
  | 'label'
  | 'python'
  | 'java'
  | 'javascript'
  | 'ruby'
  | 'php'
  | 'perl'
  | 'marker'
  | 'process';

/** A function in a stack; or, without a role, any other key of a table. */
export interface Frame {
  name: string;
  module?: string;
  role?: Role;
  derived?: boolean;
  nameless?: boolean;
  /** A transform made it, as for a collapsed module. No recorded stack has it. */
  made?: boolean;
  matches?: boolean;
  trend?: Trend;
}

/** How a weight changed between the two sides of a comparison. */
export type Trend = 'grew' | 'shrank' | 'noise' | 'unmatched';
export type CpuState = 'running' | 'blocked' | 'ready';

export interface EventKind {
  name: string;
  /** Null for wall time, which is made from other events. */
  count: number | null;
  empty: boolean;
  lost: number;
  weights: string[];
  /** Empty unless the file says how these events are best weighed. */
  usual_weight: string;
  /** The one with which the page starts. */
  first_weight: string;
  keys: { name: string; unit: string }[];
  amounts: string[];
}

export interface Info {
  file: string;
  /** The recording to compare with, or empty. */
  oldFile: string;
  isStore: boolean;
  /** The page is one file, with no server. */
  standsAlone?: boolean;
  command: string;
  /** These two are empty if the recording does not say. */
  started: string;
  host: string;
  /** When times are zero, since 1970. */
  origin: [seconds: number, nanoseconds: number] | null;
  duration: number;
  /** The time that was asked of a store, whose segments may reach further. */
  whole: [from: number, to: number] | null;
  hasLifetimes: boolean;
  /** The events that have a duration, the most telling first. */
  timed: string[];
  /** False for formats that hold only totals. */
  hasTimes: boolean;
  hasRuntimeFrames: boolean;
  warnings: string[];
  events: EventKind[];
  /** The command line's selection, as members of a ViewState. */
  start: { event: string; weight: string };
  settings: string;
}

export interface Row extends Frame {
  /** The same for this row in every selection. */
  id: number;
  key: string;
  depth: number;
  parent: number;
  open: boolean;
  opens: boolean;
  values: number[];
}

/** The rows from `first` on, of `count` that are in sight. */
export interface Table {
  count: number;
  cut: boolean;
  units: string[];
  totals: number[];
  rows: Row[];
  /** The rows that `unfold` opened. */
  unfolded: number[];
  /** The index of the row whose ID is `find`. */
  found: number | null;
  /** The rows from the top down to the index `lineage`. */
  lineage: Row[];
  /** What makes a comparison less than it seems. */
  doubts?: string[];
}

export interface Flame {
  unit: string;
  /** The boxes up to this one are the path that is zoomed to. */
  zoomed: number;
  matched?: number;
  cut: boolean;
  frames: Frame[];
  boxes: [id: number, parent: number, frame: number, start: number, total: number, self: number][];
  /** In a comparison, for each box, whose width is then the sum of both. */
  changes?: [old: number, fresh: number, trend: Trend][];
}

export interface Chart {
  from: number;
  to: number;
  thread: number;
  threads: { id: number; name: string }[];
  cut: boolean;
  frames: Frame[];
  /** `covered` is less than a box's time if it has pauses too short to see, and 0 for moments. */
  boxes: [
    depth: number,
    from: number,
    to: number,
    frame: number,
    covered: number,
    state: CpuState,
  ][];
}

/** One byte a bin, in base 64; 255 is the peak. */
export interface Series {
  peak: number;
  levels: string;
}

export interface Task {
  id: number;
  name: string;
  number: number;
  weight: number;
  busy: Series;
  blocked?: Series | null;
  ready?: Series | null;
}

export interface ProcessTask extends Task {
  threads: Task[];
  unlisted: number;
  commandLine: string;
  /** Those that tell it from other processes of its name. */
  arguments: string;
}

export interface Tasks {
  isCpu: boolean;
  processes: ProcessTask[];
  unlisted: number;
}

export interface EventTrack {
  shape: 'events' | 'heap' | 'resident' | 'losses';
  event: string;
  count: number;
  peakTime: number;
  amount: Series;
  lasting: Series | null;
  names: [bin: number, name: string][];
}

/** It is the longest of `count` that begin too close to be told apart. */
export type Span = [from: number, to: number, name: string, count: number];

export interface SpanTrack {
  thread: number;
  event: string;
  title: string;
  count: number;
  levels: Span[][];
}

export interface Summary {
  stacks: number;
  broken: number;
  whole: string;
}

/** By their IDs in the system. One alone has its name. */
export interface ChosenTasks {
  noun: 'process' | 'thread';
  numbers: number[];
  name: string;
  /** The folders of symbols so far, which a command needs as well. */
  symbols?: string[];
}

export interface Growth {
  outstanding: number;
  peak: number;
  peakTime: number;
  resident?: { peak: number; last: number };
  /** A part of the time in which more sites grow than in the whole. */
  busy?: { from: number; to: number; sites: number };
  count: number;
  sites: {
    frame: Frame;
    heap: string;
    place: string;
    rate: number;
    bytes: number;
    count: number;
    callers: string;
  }[];
}

export interface Tally {
  stacks: number;
  repaired: number;
  broken: number;
}

export interface Finding {
  name: string;
  module: string;
  stacks: number;
  repaired: boolean;
  cause: string;
  detail: string;
  evidence: string[];
  source: string;
  fix: string;
  directives: string[];
}

export interface Doctor extends Tally {
  grafted: number;
  fromStacksAlone: boolean;
  threads: (Tally & { id: number; name: string })[];
  findings: Finding[];
  minor: number;
}

export interface SourceFile {
  path: string;
  readFrom: string;
  doubt: string;
  lines: { number: number; text: string; self: number; total: number }[];
}

export interface Source {
  name: string;
  module: string;
  unit: string;
  self: number;
  total: number;
  folders: string;
  files: SourceFile[];
  hasCode: boolean;
  instructions: {
    address: string;
    text: string;
    file: string;
    line: number;
    self: number;
    total: number;
  }[];
}

export interface Progress {
  /** The percentage of events read for the queries under way. The rest is about symbols. */
  reading: number | null;
  running: boolean;
  done: number;
  total: number;
  module: string;
  named: number;
  failure: string;
}

export interface Answers {
  info: Info;
  table: Table;
  functions: Table;
  flame: Flame;
  chart: Chart;
  tasks: Tasks;
  events: { tracks: EventTrack[] };
  spans: { tracks: SpanTrack[] };
  waits: Waits;
  slowest: Slowest;
  path: Path;
  growth: Growth;
  difference: Table;
  difference_flame: Flame;
  /** In seconds since 1970. */
  store: { stretches: [from: number, to: number][] };
  /** For each of `names`: what the function is called since symbols were loaded, if it had no name. */
  new_names: { names: string[][] };
  summary: Summary;
  chosen_tasks: ChosenTasks;
  doctor: Doctor;
  source: Source;
  nameless: { modules: { name: string; path: string; stacks: number; advice: string }[] };
  load_symbols: Progress;
  progress: Progress;
  remember: object;
}
