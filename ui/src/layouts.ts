// Which columns a table starts with, and what they are called.

import type { EventKind } from './api';

export interface Layout {
  by: string[];
  columns: string[];
}

export const presets = [
  { title: 'CPU', event: 'Profile', flags: '--stackwalk Profile' },
  { title: 'Waits', event: 'CSwitch', flags: '--stackwalk CSwitch+ReadyThread' },
  { title: 'Wall', event: 'Wall', flags: '--stackwalk Profile+CSwitch' },
  { title: 'Heap', event: 'Heap', flags: '--heap' },
];

export const weightTitles: Record<string, string | undefined> = {
  count: 'Count',
  cpu: 'CPU time',
  wall: 'Wall time',
  wait: 'Wait time',
  ready: 'Ready time',
  duration: 'Duration',
  outstanding: 'Outstanding size',
  peak: 'Size at the peak',
  growth: 'Growth',
  bytes: 'Size',
  period: 'Period',
};

/** The one file has only each stack's weight, and the name of its process. */
function hasOnlyWeights(kind: EventKind): boolean {
  return !kind.keys.some((key) => key.name === 'process');
}

/** Every column of totals that these events have. */
export function totalsOf(kind: EventKind): string[] {
  if (hasOnlyWeights(kind)) return ['weight', 'percent', 'self'];
  const ofFields = kind.amounts
    .filter((field) => field !== 'released' && field !== 'count')
    .flatMap((field) => ['sum', 'min', 'mean', 'max'].map((statistic) => `${statistic}:${field}`));
  const percentiles = kind.keys
    .filter(({ name, unit }) => unit === 'ns' && kind.amounts.includes(name))
    .flatMap(({ name }) => [`p50:${name}`, `p99:${name}`]);
  return ['weight', 'percent', 'self', 'count', 'min', 'mean', 'max', ...ofFields, ...percentiles];
}

/** Leaves out the columns that these events lack. */
export function fitted(layout: Layout, kind: EventKind): Layout {
  const totals = totalsOf(kind);
  return {
    by: [...new Set(layout.by)].filter((name) => kind.keys.some((key) => key.name === name)),
    columns: [...new Set(layout.columns)].filter((name) => totals.includes(name)),
  };
}

export function usualLayout(kind: EventKind): Layout {
  const hasKey = (name: string) => kind.keys.some((key) => key.name === name);
  let layout = { by: ['process', 'stack'], columns: ['weight', 'percent', 'self', 'count'] };
  if (hasOnlyWeights(kind)) {
    layout = { by: ['process_name', 'stack'], columns: totalsOf(kind) };
  } else if (kind.weights.includes('outstanding')) {
    layout = {
      by: ['process', 'heap', 'stack'],
      columns: ['weight', 'percent', 'count', 'mean:lifetime'],
    };
  } else if (kind.weights.includes('wait')) {
    layout = {
      by: ['thread', 'stack', 'waker_kind', 'waker', 'waker_stack'],
      columns: ['weight', 'percent', 'count', 'max', 'sum:ready'],
    };
  } else if (kind.count === null) {
    layout = { by: ['thread', 'stack'], columns: ['weight', 'percent', 'self'] };
  } else if (hasKey('name') && hasKey('duration')) {
    layout = {
      by: ['name', 'thread', 'stack'],
      columns: ['weight', 'percent', 'sum:duration', 'max:duration'],
    };
  }
  return fitted(layout, kind);
}

export function keyTitle(name: string): string {
  if (name === 'pid' || name === 'tid' || name === 'cpu') return name.toUpperCase();
  const words = name.replace('field:', 'field ').replace(/_/g, ' ');
  return words.charAt(0).toUpperCase() + words.slice(1);
}

export function totalTitle(name: string, weight: string): string {
  const short = { outstanding: 'Outstanding', peak: 'At the peak' }[weight];
  if (name === 'weight') return short ?? weightTitles[weight] ?? name;
  if (name === 'percent') return 'Share';
  return keyTitle(name.replace('sum:', 'total:').replace(':', ' '));
}
