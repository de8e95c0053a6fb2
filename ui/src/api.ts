// What the server answers. Times are nanoseconds from the start of the recording.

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
  matches?: boolean;
}

export interface EventKind {
  name: string;
  count: number;
  empty: boolean;
  lost: number;
  weights: string[];
  /** Empty unless the file says how these events are best weighed. */
  usual_weight: string;
  keys: { name: string; unit: string }[];
  amounts: string[];
}

export interface Info {
  file: string;
  command: string;
  /** These two are empty if the recording does not say. */
  started: string;
  host: string;
  duration: number;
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
}

export interface Flame {
  unit: string;
  /** The boxes up to this one are the path that is zoomed to. */
  zoomed: number;
  matched: number;
  cut: boolean;
  frames: Frame[];
  boxes: [id: number, parent: number, frame: number, start: number, total: number, self: number][];
}

export interface Chart {
  from: number;
  to: number;
  columns: number;
  thread: number;
  threads: { id: number; name: string }[];
  cut: boolean;
  frames: Frame[];
  boxes: [depth: number, first: number, end: number, frame: number][];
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
  shape: 'events' | 'heap' | 'losses';
  event: string;
  count: number;
  amount: Series;
  lasting: Series | null;
  names: [bin: number, name: string][];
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
  summary: { stacks: number; broken: number; whole: string; task: string };
  doctor: Doctor;
  source: Source;
  nameless: { modules: { name: string; path: string; stacks: number; advice: string }[] };
  load_symbols: Progress;
  progress: Progress;
  remember: object;
}
