import { Component, h } from 'preact';

interface Props {
  label: string;
  value: string;
  hint?: string;
  onChange: (value: string) => void;
}

const pauseMs = 200;

/** Reports its text once the typing pauses. */
export class SearchBox extends Component<Props, object> {
  private draft?: string;
  private timer?: number;

  componentWillUnmount(): void {
    clearTimeout(this.timer);
  }

  private report(): void {
    const { draft } = this;
    clearTimeout(this.timer);
    this.draft = undefined;
    if (draft !== undefined) this.props.onChange(draft);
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
          this.timer = setTimeout(() => this.report(), pauseMs);
        }}
        onKeyDown={(event) => event.key === 'Enter' && this.report()}
      />
    );
  }
}
