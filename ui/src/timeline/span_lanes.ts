// A thread's spans, timed calls and marks, as lanes under its own.

import type { Span, SpanTrack } from '../api';
import { count, duration } from '../format';
import { themeColour } from '../parts/canvas';
import type { Range } from '../session';
import type { Lane } from './lanes';

/** A mark is thinner than the pointer is steady. */
const reachPixels = 3;

export function spanLanes(track: SpanTrack, window: Range, parent?: number): Lane[] {
  return track.levels.map((list, level) => ({
    key: `s${track.thread} ${track.event} ${level}`,
    title: level === 0 ? track.title : '',
    note: level === 0 ? '' : 'inside those',
    total: level === 0 ? count(track.count) : '',
    layers: [],
    tell: () => [],
    spans: { list, name: track.title, thread: track.thread, window },
    parent,
  }));
}

export function spanAt(lane: Lane, time: number, width: number): Span | undefined {
  if (!lane.spans) return undefined;
  const { list, window } = lane.spans;
  const distance = ([from, to]: Span) => Math.max(from - time, time - to, 0);
  const reach = (reachPixels * (window[1] - window[0])) / width;
  return list
    .filter((span) => distance(span) <= reach)
    .sort((a, b) => distance(a) - distance(b))[0];
}

export function describeSpan(lane: Lane, [from, to, own, among]: Span): string[] {
  const name = own || (lane.spans?.name ?? '');
  const others = among > 1 ? [`The longest of ${count(among)} here; zoom in for the others`] : [];
  return [to > from ? `${name}: ${duration(to - from)}` : name, ...others];
}

export function paintSpans(
  context: CanvasRenderingContext2D,
  { list, name: usual, window: [start, end] }: NonNullable<Lane['spans']>,
  width: number,
  height: number,
): void {
  const placeOf = (time: number) =>
    Math.min(Math.max(((time - start) * width) / (end - start), 0), width);
  const [box, mark, text] = [themeColour('span-box'), themeColour('events'), themeColour('text')];
  context.font = '11px system-ui, sans-serif';
  context.textBaseline = 'middle';
  list.forEach(([from, to, name], index) => {
    const left = placeOf(from);
    const length = placeOf(to) - left;
    context.fillStyle = length < 3 ? mark : box;
    context.fillRect(left, 3, Math.max(length - 1, 1.5), height - 6);
    // A mark's name stands beside it, as far as the next one.
    const room = (to > from ? length : placeOf(list[index + 1]?.[0] ?? end) - left) - 8;
    if (room < 16) return;
    context.save();
    context.beginPath();
    context.rect(left + 4, 0, room, height);
    context.clip();
    context.fillStyle = text;
    context.fillText(name || usual, left + 4, height / 2);
    context.restore();
  });
}
