const whole = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });
const tenths = new Intl.NumberFormat('en-US', {
  minimumFractionDigits: 1,
  maximumFractionDigits: 1,
});

type Steps = [size: number, unit: string][];
const timeSteps: Steps = [
  [1e10, 's'],
  [1e6, 'ms'],
  [1e3, 'µs'],
];

export function count(value: number): string {
  return whole.format(value);
}

export function counted(value: number, noun: string, nouns = `${noun}s`): string {
  return `${count(value)} ${value === 1 ? noun : nouns}`;
}

export function duration(ns: number): string {
  const step = timeSteps.find(([size]) => Math.abs(ns) >= size);
  if (!step) return ns === 0 ? '0' : `${count(ns)} ns`;
  return `${tenths.format(ns / Math.min(step[0], 1e9))} ${step[1]}`;
}

export function bytes(value: number): string {
  const power = Math.min(Math.floor(Math.log10(Math.max(Math.abs(value), 1)) / 3), 4);
  if (power === 0) return `${count(value)} B`;
  return `${tenths.format(value / 1000 ** power)} ${'kMGT'.charAt(power - 1)}B`;
}

/** Only all is 100%, and only nothing is 0%. */
export function percent(value: number): string {
  if (value > 0 && value < 0.05) return '<0.1%';
  return value < 100 && value >= 99.95 ? '>99.9%' : `${value.toFixed(1)}%`;
}

export function share(part: number, all: number): string {
  return percent(all === 0 ? 0 : 100 * (part / all));
}

/** A time in seconds, with the digits that tell it from one `step` later. */
export function seconds(ns: number, step: number): string {
  const digits = Math.ceil(9 - Math.log10(Math.max(step, 1)));
  return (ns / 1e9).toFixed(Math.min(Math.max(digits, 0), 9));
}

/** A time in seconds, exactly. */
export function exactSeconds(ns: number): string {
  return seconds(ns, 1).replace(/\.?0+$/, '');
}

/** For figures that the commands give in milliseconds. */
export function milliseconds(ms: number): string {
  return ms === 0 ? '0 ms' : duration(ms * 1e6);
}

/** A unit that starts with + is of a change, and one with ± of its noise, which may be unknown. */
export function amount(value: number, unit: string): string {
  if (unit.startsWith('+')) return (value > 0 ? '+' : '') + amount(value, unit.slice(1));
  if (unit.startsWith('±'))
    return value < 0 ? '±?' : `±${amount(Math.round(value), unit.slice(1))}`;
  if (unit === 'percent') return percent(value);
  if (unit === 'ns') return duration(value);
  if (unit === 'us') return duration(value * 1000);
  if (unit === 'bytes') return bytes(value);
  if (unit === 'time') return `${seconds(value, 1)} s`;
  return Number.isInteger(value) ? count(value) : tenths.format(value);
}

/** An amount that stands alone, and so needs its noun. */
export function amountInWords(value: number, unit: string): string {
  const isCount = unit === 'samples' || unit === 'events';
  return isCount ? counted(value, unit.slice(0, -1)) : amount(value, unit);
}

export function sentence(text: string): string {
  const trimmed = text.trim();
  const start = trimmed.startsWith('cairn') ? 'c' : trimmed.charAt(0).toUpperCase();
  return start + trimmed.slice(1) + (/[.?!]$/.test(trimmed) ? '' : '.');
}

/** Folds the template arguments of a long name to <…>. */
export function shortName(name: string, longest = 60): string {
  if (name.length <= longest) return name;
  let short = '';
  let depth = 0;
  for (const [token] of name.matchAll(/operator\s*(?:<=>|<<?=?|>>?=?|->)|->|[<>]|\w+|[^<>\w]/g)) {
    // A Rust name such as <T as Trait>::f starts with a bracket that holds no arguments.
    if (token === '<' && short !== '') {
      if (depth++ === 0) short += '<…';
    } else if (token === '>' && depth > 0) {
      if (--depth === 0) short += '>';
    } else if (depth === 0) {
      short += token;
    }
  }
  return depth === 0 ? short : name;
}

/** A name's namespaces and classes, and its last part. */
export function splitScope(name: string): [scope: string, last: string] {
  let depth = 0;
  let end = 0;
  for (const { 0: token, index } of name.matchAll(/::|[<>(){}]/g)) {
    if (token !== '::') depth += '<({'.includes(token) ? 1 : -1;
    else if (depth === 0 && !/^(\{|operator\(\))/.test(name.slice(index + 2, index + 12)))
      end = index + 2;
  }
  return [name.slice(0, end), name.slice(end)];
}
