// The profile that `cairn export --format html` puts into its page, as gzipped JSON in base 64.

import type { Frame, Role } from '../api';

export interface Thread {
  name: string;
  tid: number;
  process: string;
  pid: number;
}

interface Packed {
  file: string;
  command: string;
  started: string;
  duration: number;
  warnings: string[];
  event: string;
  weight: string;
  unit: string;
  /** Weights are summed, and then divided by this. */
  divisor: number;
  threads: Thread[];
  /** These three describe the frames. */
  names: string[];
  modules: string[];
  roles: Role[];
  /** For each path, depth first: how many calls return before its own, */
  returns: number[];
  /** and which of the callees that its caller has had it is, from 1. With 0, it is a new one: */
  calls: number[];
  /** the next of these frames. */
  callees: number[];
  /** Each stack's path, as a step from the last; how far from its end its own weight belongs; and what it hides. */
  stacks: [
    steps: number[],
    threads: number[],
    weights: number[],
    blames: number[],
    hidden: number[][],
  ];
}

export interface Stack {
  /** Indexes of frames, from the root. */
  calls: Uint32Array;
  thread: number;
  weight: number;
  /** The index of the frame that has the weight as its own. */
  blamed: number;
  /** The frames of a middle that was left out. */
  hidden: number[];
}

export interface Profile extends Omit<Packed, 'stacks'> {
  frames: Frame[];
  stacks: Stack[];
}

/** The frame that stands for an empty stack. The one before it starts a broken stack. */
export const noStack = 1;

function stacksOf({
  returns,
  calls,
  callees,
  stacks: [steps, threads, weights, blames, hidden],
}: Packed): Stack[] {
  const known = new Map<number | undefined, number[]>();
  const path: number[] = [];
  let next = 0;
  let nextCallee = 0;
  return steps.map((step, index) => {
    for (const end = next + step; next < end; next++) {
      path.length -= returns[next] ?? 0;
      const own = known.get(path.at(-1)) ?? [];
      known.set(path.at(-1), own);
      const place = calls[next] || own.push(callees[nextCallee++] ?? noStack);
      path.push(own[place - 1] ?? noStack);
    }
    // Frame zero, which starts a broken stack, is no function either.
    const blamed = path.at(-1 - (blames[index] ?? 0)) || noStack;
    return {
      calls: Uint32Array.from(path),
      thread: threads[index] ?? 0,
      weight: weights[index] ?? 0,
      blamed,
      hidden: hidden[index] ?? [],
    };
  });
}

export async function unpack(base64: string): Promise<Profile> {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  const text = new Blob([bytes]).stream().pipeThrough(new DecompressionStream('gzip'));
  const packed = (await new Response(text).json()) as Packed;
  const frames = packed.names.map((name, index) => ({
    name,
    module: packed.modules[index],
    role: packed.roles[index],
  }));
  return { ...packed, frames, stacks: stacksOf(packed) };
}
