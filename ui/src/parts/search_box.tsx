import { Component, h } from 'preact';

interface Props {
  label: string;
  value: string;
  hint?: string;
  /** `goesOn` is set if the text has been reported before, since the typing began. */
  onChange: (value: string, goesOn: boolean) => void;
}

const pauseMs = 200;

/** Reports its text once the typing pauses. */
export class SearchBox extends Component<Props, object> {
  private draft?: string;
  private reported?: string;
  private timer?: number;

  componentWillUnmount(): void {
    clearTimeout(this.timer);
  }

  private report(isDone: boolean): void {
    const { draft, reported } = this;
    clearTimeout(this.timer);
    this.draft = undefined;
    this.reported = isDone ? undefined : draft;
    if (draft !== undefined) this.props.onChange(draft, reported === this.props.value);
  }

  render(): JSX.Element {
    const { label, value, hint = 'A part of a name, or a /regex/' } = this.props;
    return (
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        title={hint}
        value={this.draft ?? value}
        onInput={(event) => {
          this.draft = (event.target as HTMLInputElement).value;
          clearTimeout(this.timer);
          this.timer = setTimeout(() => this.report(false), pauseMs);
        }}
        onKeyDown={(event) => event.key === 'Enter' && this.report(true)}
        onBlur={() => this.report(true)}
      />
    );
  }
}
