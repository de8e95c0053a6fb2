import type { Frame } from '../api';
import { noStack, type Profile, type Stack } from './packed';

/** IDs are the same in every selection, and stay exact when they are multiplied. */
function childId(parent: number, key: number): number {
  const prime = 1_099_511_627_689;
  return (((parent * 8191) % prime) + (Math.imul(key + 1, 0x9e3779b1) >>> 0)) % prime;
}

export function weightOf(stacks: Stack[]): number {
  return stacks.reduce((sum, stack) => sum + stack.weight, 0);
}

export interface TreeShape {
  profile: Profile;
  byProcess: boolean;
  inverted: boolean;
  compare: (a: CallNode, b: CallNode) => number;
}

/** A node of a call tree, whose children are found only when they are asked for. */
export class CallNode {
  readonly total: number;
  private found?: CallNode[];

  /** `depth` is the number of calls on the way to it, or -1 above the processes. */
  private constructor(
    private readonly shape: TreeShape,
    private readonly stacks: Stack[],
    private readonly depth: number,
    readonly id: number,
    readonly frame: Frame,
  ) {
    this.total = weightOf(stacks);
  }

  static root(shape: TreeShape, stacks: Stack[]): CallNode {
    return new CallNode(shape, stacks, shape.byProcess ? -1 : 0, 1, {
      name: 'all',
      role: 'process',
    });
  }

  get self(): number {
    if (this.shape.inverted) return this.depth === 1 ? this.total : 0;
    return weightOf(
      this.stacks.filter((stack) => this.depth > 0 && stack.calls.length <= this.depth),
    );
  }

  get children(): CallNode[] {
    return (this.found ??= this.split());
  }

  private split(): CallNode[] {
    const { profile, inverted, compare } = this.shape;
    const { depth } = this;
    const processes = [
      ...new Set(depth < 0 ? profile.threads.map((thread) => thread.process) : []),
    ];
    const keyOf = ({ calls, thread }: Stack) => {
      if (depth < 0) return processes.indexOf(profile.threads[thread]?.process ?? '');
      return calls.at(inverted ? -1 - depth : depth) ?? (depth === 0 ? noStack : undefined);
    };
    const groups = new Map<number, Stack[]>();
    for (const stack of this.stacks) {
      const key = keyOf(stack);
      if (key !== undefined && groups.get(key)?.push(stack) === undefined) groups.set(key, [stack]);
    }
    const frameOf = (key: number): Frame =>
      depth < 0
        ? { name: processes[key] ?? '', role: 'process' }
        : (profile.frames[key] ?? { name: '' });
    return [...groups]
      .map(
        ([key, stacks]) =>
          new CallNode(this.shape, stacks, depth + 1, childId(this.id, key), frameOf(key)),
      )
      .sort(compare);
  }
}
