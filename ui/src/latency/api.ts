// The answers on waits and slow calls. Members with a unit in their names are those of the commands'
// JSON.

import type { CpuState } from '../api';

export interface Stack {
  /** From the root. Each ends in the mark of its kind, such as _[k]. */
  frames: string[];
  /** The innermost that say something, in words. */
  chain: string;
}

/** A stretch of one thread's time, in nanoseconds. */
export interface Moment {
  thread: number;
  from: number;
  to: number;
}

export interface NamedThread {
  pid: number;
  process: string;
  tid: number;
  thread: string;
}

export interface WaitTimes {
  count: number;
  wait_ms: number;
  ready_ms: number;
  longest_ms: number;
  open: number;
}

/** The waits at one stack, or else those for one lock. */
export interface Wait extends WaitTimes {
  kind: 'lock' | 'other' | 'idle';
  threads: NamedThread[];
  stack: Stack;
  longest: Moment;
  lock?: string;
  state?: string;
  locks?: (WaitTimes & { lock: string })[];
  wakers?: (WaitTimes & { kind: string; threads: NamedThread[]; stack: Stack })[];
}

export interface Waits {
  blocking: WaitTimes;
  preemption: WaitTimes;
  lost: number;
  hasWakers: boolean;
  placeCount: number;
  lockCount: number;
  merged: Wait[];
  locks: Wait[];
  deadlocks: {
    from_s: number;
    to_s: number;
    threads: (NamedThread & { lock: string; holder_tid: number })[];
  }[];
}

export interface Step extends NamedThread {
  state: CpuState;
  time_ms: number;
  stack: Stack;
  lock?: string | null;
  meanwhile?: Step[];
}

export interface Path {
  from: number;
  to: number;
  sentence: string;
  steps: Step[];
  lanes: {
    thread: number;
    name: string;
    tid: number;
    stretches: [state: CpuState, from: number, to: number][];
  }[];
  /** The waiter and the waker are lanes. */
  links: {
    waiter: number;
    waker: number | null;
    cause: string;
    lock: string;
    parts: [from: number, to: number, isWoken: boolean][];
  }[];
}

export interface Call extends NamedThread {
  name: string;
  moment: Moment;
  duration_ms: number;
  cpu_ms: number | null;
  blocked_ms: number | null;
  ready_ms: number | null;
  open: boolean;
  switched: boolean;
  fields: Record<string, string | number | null>;
  stack: Stack;
  stands_out: { state: CpuState; time_ms: number; typical_ms: number | null; stack: Stack }[];
}

export interface Slowest {
  count: number;
  open: number;
  percentiles_ms: Record<string, number>;
  histogram: { from_ms: number; to_ms: number; count: number }[];
  calls: Call[];
}
