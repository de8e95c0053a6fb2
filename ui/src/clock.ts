// Dates and times of day, in the browser's zone.

import type { Info } from './api';

const timeOfDay = new Intl.DateTimeFormat('en-GB', { timeStyle: 'medium' });
const day = new Intl.DateTimeFormat('en-GB', {
  weekday: 'short',
  day: 'numeric',
  month: 'short',
  year: 'numeric',
});

/** Milliseconds since 1970 of a time in the recording. */
export function dateOf({ origin }: Info, ns: number): number {
  return origin ? origin[0] * 1000 + (origin[1] + ns) / 1e6 : NaN;
}

/** With the digits that tell it from a time `stepNs` later. */
export function clockText(ms: number, stepNs = 1e9): string {
  const rounded = Math.round(ms);
  const fraction = `.${String(rounded % 1000).padStart(3, '0')}`;
  return timeOfDay.format(rounded) + (stepNs < 1e9 ? fraction : '');
}

export function dayText(ms: number): string {
  return day.format(ms);
}

export function spanText(fromMs: number, toMs: number): string {
  const otherDay = dayText(toMs) === dayText(fromMs) ? '' : `${dayText(toMs)}, `;
  return `${dayText(fromMs)}, ${clockText(fromMs)} to ${otherDay}${clockText(toMs)}`;
}

export function zoneOffsetMs(ms: number): number {
  return -60_000 * new Date(ms).getTimezoneOffset();
}

/** A time in the recording, exactly, as --from and --to take it. */
export function utcText({ origin }: Info, ns: number): string {
  const [seconds = 0, nanoseconds = 0] = origin ?? [];
  const later = nanoseconds + ns;
  const date = new Date((seconds + Math.floor(later / 1e9)) * 1000).toISOString();
  return date.replace('.000', `.${String(later % 1e9).padStart(9, '0')}`.replace(/\.?0+$/, ''));
}

const dayNs = 86_400e9;

/** The time of day at which a time of the recording's was zero, in the zone of that time. */
export function clockOffset(info: Info, ns: number): number {
  const [seconds = 0, nanoseconds = 0] = info.origin ?? [];
  return ((seconds + zoneOffsetMs(dateOf(info, ns)) / 1000) % 86_400) * 1e9 + nanoseconds;
}

export function exactClockText(info: Info, ns: number): string {
  const sinceMidnight = (ns + clockOffset(info, ns)) % dayNs;
  const fraction = `.${String(sinceMidnight % 1e9).padStart(9, '0')}`.replace(/\.?0+$/, '');
  return new Date(Math.floor(sinceMidnight / 1e9) * 1000).toISOString().slice(11, 19) + fraction;
}

/** The time in the recording that reads so and is nearest to `near`; or NaN. */
export function parseClock(info: Info, text: string, near: number): number {
  const [, hours, minutes, seconds = '0'] =
    /^(\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?$/.exec(text) ?? [];
  const time =
    (Number(hours) * 60 + Number(minutes)) * 60e9 +
    Math.round(Number(seconds) * 1e9) -
    clockOffset(info, near);
  return Math.max(time + Math.round((near - time) / dayNs) * dayNs, 0);
}
