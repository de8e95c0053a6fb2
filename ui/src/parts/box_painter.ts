import type { Frame, Trend } from '../api';
import { shortName, splitScope } from '../format';
import { themeColour } from './canvas';
import { marksOf } from './frame_label';

export const boxHeight = 19;

/** `left` and `right` are shares of the chart's width. */
export interface Box {
  left: number;
  right: number;
  depth: number;
  frame: Frame;
  /** From 0 to 1; by default 1. */
  strength?: number;
  /** It then has this colour, and not its frame's. */
  look?: Trend | 'blocked' | 'ready';
}

function hashOf(text: string): number {
  let hash = 0;
  for (let i = 0; i < text.length; i++) hash = (Math.imul(hash, 31) + text.charCodeAt(i)) >>> 0;
  return hash;
}

// Ordinary code is green to blue, by module. Every other hue has a meaning.
const moduleHues = [212, 150, 238, 182, 108, 198, 166, 132];
const roleHues: Partial<Record<string, number>> = {
  kernel: 28,
  generated: 54,
  python: 185,
  java: 185,
  javascript: 185,
  ruby: 185,
  php: 185,
  perl: 185,
  label: 300,
};

const moduleRanks = new Map<string, number>();

/** Modules take the hues in turn, and keep them. */
function hueOfModule(module = ''): number {
  const rank = moduleRanks.get(module) ?? moduleRanks.size;
  moduleRanks.set(module, rank);
  return moduleHues[rank % moduleHues.length] ?? 0;
}

/** Draws the boxes of a flame graph or a stack chart. */
export class BoxPainter {
  private readonly text = themeColour('text');
  private readonly looks = {
    grew: themeColour('grew-box'),
    shrank: themeColour('shrank-box'),
    noise: themeColour('idle-box'),
    unmatched: themeColour('unmatched-box'),
    blocked: themeColour('idle-box'),
    ready: themeColour('ready'),
  };

  constructor(
    private readonly context: CanvasRenderingContext2D,
    private readonly dark: boolean,
    private readonly searching: boolean,
  ) {
    context.textBaseline = 'middle';
  }

  paint({ frame, strength = 1, look }: Box, x: number, y: number, width: number): void {
    const { context } = this;
    const inner = width > 2 ? width - 1 : Math.max(width, 1);
    context.globalAlpha = Math.min(strength, this.searching && !frame.matches ? 0.4 : 1);
    context.fillStyle = look ? this.looks[look] : this.colourOf(frame);
    context.fillRect(width > 2 ? x : Math.floor(x), y, inner, boxHeight - 1);
    if (frame.derived && !look) {
      context.fillStyle = themeColour('derived');
      context.fillRect(x, y + boxHeight - 4, inner, 3);
    }
    if (width < 28) return;
    context.globalAlpha = Math.max(context.globalAlpha, 0.75);
    context.font = `${frame.role === 'inlined' ? 'italic ' : ''}12px system-ui, sans-serif`;
    context.fillStyle = this.text;
    context.fillText(this.labelOf(frame, width - 9), x + 4, y + boxHeight / 2);
  }

  outline(x: number, y: number, width: number): void {
    this.context.globalAlpha = 1;
    this.context.strokeStyle = this.text;
    this.context.lineWidth = 1.5;
    this.context.strokeRect(x + 0.75, y + 0.25, Math.max(width - 2, 1), boxHeight - 1.5);
  }

  private colourOf(frame: Frame): string {
    const { role = 'native' } = frame;
    const hsl = (hue: number, saturation: number, fade: number) =>
      `hsl(${hue} ${saturation * (this.dark ? 0.62 : 1)}% ${this.dark ? 38 - fade : 76 + fade}%)`;
    if (this.searching && frame.matches) return hsl(322, 100, -2);
    if (frame.name === '[broken]') return hsl(0, 100, -2);
    if (role === 'process' || role === 'marker') return hsl(220, 8, 9);
    const hue = roleHues[role] ?? hueOfModule(frame.module);
    return hsl(hue, role in roleHues ? 88 : 58, role === 'inlined' ? 12 : hashOf(frame.name) % 7);
  }

  /** The fullest form of the name that fits. */
  private labelOf(frame: Frame, room: number): string {
    const widthOf = (text: string) => this.context.measureText(text).width;
    const short = shortName(frame.name, 0);
    const last = splitScope(short)[1];
    const marks = marksOf(frame)
      .map((mark) => `  [${mark}]`)
      .join('');
    const forms = [frame.name + marks, short + marks, short, last];
    const fitting = forms.find((form) => form.length * 3 < room && widthOf(form) <= room);
    if (fitting !== undefined) return fitting;
    let length = Math.min(last.length, Math.floor(room / 5));
    while (length > 1 && widthOf(`${last.slice(0, length)}…`) > room) length--;
    return `${last.slice(0, length)}…`;
  }
}
