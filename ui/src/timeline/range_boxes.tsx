import { Component, h } from 'preact';

import { exactClockText, parseClock } from '../clock';
import { exactSeconds, seconds } from '../format';
import type { Session } from '../session';

const unitNs: Record<string, number | undefined> = {
  ns: 1,
  us: 1e3,
  µs: 1e3,
  ms: 1e6,
  '': 1e9,
  s: 1e9,
  m: 60e9,
  h: 3600e9,
};

function parseTime(text: string): number {
  const [, number, unit = ''] = /^(\d+\.?\d*|\.\d+)\s*(ns|us|µs|ms|s|m|h)?$/.exec(text) ?? [];
  return Math.round(Number(number) * (unitNs[unit] ?? NaN));
}

/** The two ends of the range. They count together, on Enter or when the keyboard leaves both. */
export class RangeBoxes extends Component<{ session: Session }, object> {
  private drafts: (string | undefined)[] = [];

  private submit(): void {
    const { session } = this.props;
    const { range, window } = session;
    if (this.drafts.every((draft) => draft === undefined)) return;
    const [from = NaN, to = NaN] = window.map((usual, end) => {
      const text = this.drafts[end]?.trim();
      if (text === undefined) return range?.[end] ?? usual;
      if (text.includes(':') && session.info.origin) return parseClock(session.info, text, usual);
      return text === '' ? usual : parseTime(text);
    });
    const isValid = from < to && Number.isSafeInteger(to);
    this.drafts = [];
    if (isValid) session.go({ range: [from, to] });
    else
      session.notify(
        'give the range in seconds, such as 1.5, or as times of day, with its start before its end',
      );
  }

  private box(end: 0 | 1, label: string): JSX.Element {
    const { range, window, info } = this.props.session;
    const exact = (ns: number) => (info.isStore ? exactClockText(info, ns) : exactSeconds(ns));
    const text = this.drafts[end] ?? (range ? exact(range[end]) : '');
    return (
      <input
        type="text"
        class="time"
        style={`width:${Math.max(text.length + 3, 11)}ch`}
        aria-label={label}
        placeholder={
          info.isStore
            ? exact(window[end]).slice(0, 8)
            : seconds(window[end], (window[1] - window[0]) / 1000)
        }
        value={text}
        onInput={(event) => (this.drafts[end] = (event.target as HTMLInputElement).value)}
        onBlur={({ relatedTarget }) => {
          if (!(relatedTarget instanceof Node && this.base.contains(relatedTarget))) this.submit();
        }}
        onKeyDown={({ key }) => {
          if (key === 'Enter') this.submit();
          if (key !== 'Escape') return;
          this.drafts = [];
          this.setState({});
        }}
      />
    );
  }

  render(): JSX.Element {
    return (
      <span class="range-boxes">
        {this.box(0, 'From, in seconds')}
        <span class="hint">to</span>
        {this.box(1, 'To, in seconds')}
        <span class="hint" hidden={this.props.session.info.isStore}>
          s
        </span>
      </span>
    );
  }
}
