// Answers the queries of the tree, the hot functions and the flame graph, as the server does.

import { isFunction } from '../actions';
import type { Flame, Frame, Query, Row, Table } from '../api';
import { NothingSelected } from '../ask';
import { matcherOf } from '../patterns';
import { CallNode, weightOf } from './call_tree';
import { noStack, type Profile, type Stack } from './packed';

const mostRows = 500_000;
const mostBoxes = 20_000;

function listOf<T>(member: unknown): T[] {
  return Array.isArray(member) ? (member as T[]) : [];
}

/** Keeps the result for the latest key. */
function latest<T>(): (key: unknown, make: () => T) => T {
  let kept: { key: string; value: T } | undefined;
  return (key, make) => {
    const text = JSON.stringify(key);
    if (kept?.key !== text) kept = { key: text, value: make() };
    return kept.value;
  };
}

interface Sums {
  frame: Frame;
  id: number;
  self: number;
  total: number;
}

function orderOf({ sort, reverse }: Query): (a: Sums, b: Sums) => number {
  const sign = reverse ? -1 : 1;
  if (sort === 'name') return (a, b) => sign * (a.frame.name < b.frame.name ? -1 : 1);
  const bySelf = String(sort).startsWith('self');
  return (a, b) =>
    sign *
    ((bySelf ? b.self - a.self : 0) || b.total - a.total || (a.frame.name < b.frame.name ? -1 : 1));
}

function windowOf<T>(rows: T[], { first, limit }: Query): T[] {
  return rows.slice(Number(first ?? 0), Number(first ?? 0) + Number(limit ?? 0));
}

function found(rows: { id: number }[], { find }: Query): number | null {
  const index = rows.findIndex((row) => row.id === find);
  return index < 0 ? null : index;
}

export class LocalAnswers {
  private readonly trees = latest<CallNode>();
  private readonly sums = latest<Sums[]>();

  constructor(private readonly profile: Profile) {}

  table(query: Query): Table {
    const root = this.treeOf(query);
    const [open, deep, closed] = [query.open, query.deep, query.closed].map(
      (ids) => new Set(listOf<number>(ids)),
    );
    const unfolded: number[] = [];
    for (
      let node = root.children[0];
      node?.children[0] && unfolded.length < Number(query.unfold ?? 0);
      node = node.children[0]
    ) {
      unfolded.push(node.id);
      open?.add(node.id);
    }
    const rows: { id: number; node: CallNode; depth: number; parent: number; open: boolean }[] = [];
    const pending = root.children
      .map((node) => ({ node, depth: 0, parent: -1, inDeep: false }))
      .reverse();
    for (let next = pending.pop(); next && rows.length < mostRows; next = pending.pop()) {
      const { node, depth, parent } = next;
      const inDeep = next.inDeep || Boolean(deep?.has(node.id));
      const isOpen =
        (inDeep || Boolean(open?.has(node.id))) &&
        !closed?.has(node.id) &&
        node.children.length > 0;
      rows.push({ id: node.id, node, depth, parent, open: isOpen });
      for (const child of isOpen ? [...node.children].reverse() : [])
        pending.push({ node: child, depth: depth + 1, parent: rows.length - 1, inDeep });
    }
    const columns = listOf<string>(query.columns);
    const valuesOf = ({ total, self }: CallNode) =>
      columns.map((name) =>
        name === 'percent'
          ? (100 * total) / root.total
          : this.shown(name === 'self' ? self : total),
      );
    const rowOf = ({ node, ...place }: (typeof rows)[0]): Row => ({
      ...(node.frame.role === 'process'
        ? { name: node.frame.name, key: 'process_name' }
        : { ...node.frame, key: 'stack' }),
      ...place,
      opens: node.children.length > 0,
      values: valuesOf(node),
    });
    const lineage: Row[] = [];
    for (let row = rows[Number(query.lineage)]; row; row = rows[row.parent])
      lineage.unshift(rowOf(row));
    return {
      count: rows.length,
      cut: rows.length === mostRows,
      units: columns.map((name) => (name === 'percent' ? name : this.profile.unit)),
      totals: valuesOf(root),
      rows: windowOf(rows, query).map(rowOf),
      unfolded,
      found: found(rows, query),
      lineage,
    };
  }

  functions(query: Query): Table {
    const stacks = this.select(query);
    const all = weightOf(stacks);
    const matches = query.search ? matcherOf(String(query.search)) : () => true;
    const rows = this.sums([query.threads, query.focus, query.ignore], () =>
      this.sumFunctions(stacks),
    )
      .filter(({ frame }) => matches(frame.name) || matches(frame.module ?? ''))
      .sort(orderOf(query));
    if (rows.length === 0)
      throw new NothingSelected('no function in the selection matches the search');
    const hasShares = this.profile.weight !== 'growth';
    const valuesOf = (...sums: number[]) =>
      sums.flatMap((sum) => [this.shown(sum), ...(hasShares ? [(100 * sum) / all] : [])]);
    const place = { key: 'function', depth: 0, parent: -1, open: false, opens: false };
    const { unit } = this.profile;
    return {
      count: rows.length,
      cut: false,
      units: hasShares ? [unit, 'percent', unit, 'percent'] : [unit, unit],
      totals: valuesOf(all, all),
      rows: windowOf(rows, query).map(({ frame, id, self, total }) => ({
        ...frame,
        ...place,
        id,
        values: valuesOf(self, total),
      })),
      unfolded: [],
      found: found(rows, query),
      lineage: [],
    };
  }

  flame(query: Query): Flame {
    let zoomed = this.treeOf(query);
    const laid = [{ node: zoomed, parent: -1, start: 0 }];
    for (const id of listOf<number>(query.zoom)) {
      const child = zoomed.children.find((node) => node.id === id);
      if (!child) break;
      laid.push({ node: (zoomed = child), parent: laid.length - 1, start: 0 });
    }
    const path = laid.length - 1;
    const pixel = zoomed.total / Number(query.pixels);
    for (const [parent, box] of laid.entries()) {
      let { start } = box;
      for (const node of parent >= path && laid.length < mostBoxes ? box.node.children : []) {
        if (node.total > pixel) laid.push({ node, parent, start });
        start += node.total;
      }
    }
    const search = String(query.search);
    const matches = search ? matcherOf(search) : () => false;
    const { unit, divisor } = this.profile;
    return {
      unit,
      zoomed: path,
      matched: search ? this.shown(weightOf(this.holding(this.select(query), search, true))) : 0,
      cut: laid.length >= mostBoxes,
      frames: laid.map(({ node: { frame } }) => ({
        ...frame,
        matches: isFunction(frame) && matches(frame.name),
      })),
      boxes: laid.map(({ node, parent, start }, index) => [
        node.id,
        parent,
        index,
        start / divisor,
        node.total / divisor,
        node.self / divisor,
      ]),
    };
  }

  private shown(sum: number): number {
    return Math.round(sum / this.profile.divisor);
  }

  private holding(stacks: Stack[], pattern: string, wanted: boolean): Stack[] {
    const matches = matcherOf(pattern);
    const matching = this.profile.frames.map((frame) => isFunction(frame) && matches(frame.name));
    return stacks.filter(
      ({ calls, hidden }) =>
        [calls, hidden].some((frames) => frames.some((frame: number) => matching[frame])) ===
        wanted,
    );
  }

  private select(query: Query): Stack[] {
    const threads = new Set(listOf<number>(query.threads));
    let stacks = this.profile.stacks.filter(
      ({ thread }) => threads.size === 0 || threads.has(thread),
    );
    for (const pattern of listOf<string>(query.focus)) stacks = this.holding(stacks, pattern, true);
    for (const pattern of listOf<string>(query.ignore))
      stacks = this.holding(stacks, pattern, false);
    if (stacks.length === 0) throw new NothingSelected('no stacks match the selection');
    return stacks;
  }

  private treeOf(query: Query): CallNode {
    const { threads, focus, ignore, by, inverted, sort, reverse } = query;
    const shape = {
      profile: this.profile,
      byProcess: listOf(by).includes('process_name'),
      inverted: Boolean(inverted),
      compare: orderOf(query),
    };
    return this.trees([threads, focus, ignore, by, inverted, sort, reverse], () =>
      CallNode.root(shape, this.select(query)),
    );
  }

  /** A function is one row, whether it was inlined or not, and counts once in a stack. */
  private sumFunctions(stacks: Stack[]): Sums[] {
    const byName = new Map<string, Sums & { counted?: Stack }>();
    const ofFrame = this.profile.frames.map((frame, id) => {
      const key = `${frame.name}\n${frame.module ?? ''}`;
      const sums = byName.get(key) ?? {
        frame: { ...frame, role: frame.role === 'inlined' ? 'native' : frame.role },
        id,
        self: 0,
        total: 0,
      };
      byName.set(key, sums);
      return sums;
    });
    for (const stack of stacks) {
      const blamed = ofFrame[stack.blamed];
      if (blamed) blamed.self += stack.weight;
      for (const frame of stack.blamed === noStack
        ? [noStack]
        : [...stack.calls, ...stack.hidden]) {
        const sums = ofFrame[frame];
        if (!sums || sums.counted === stack || (sums.frame.role === 'marker' && frame !== noStack))
          continue;
        sums.counted = stack;
        sums.total += stack.weight;
      }
    }
    return [...byName.values()].filter(({ total }) => total > 0);
  }
}
