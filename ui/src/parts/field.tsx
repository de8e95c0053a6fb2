import { Component, h } from 'preact';

interface Props {
  label: string;
  placeholder: string;
  value: string;
  class: string;
  onChange: (value: string) => void;
}

/** Reports its text on Enter, or when the keyboard leaves it. Escape takes the typing back. */
export class Field extends Component<Props, object> {
  private draft?: string;

  render(): JSX.Element {
    const { label, placeholder, value, onChange } = this.props;
    const textOf = (event: Event) => (event.target as HTMLInputElement).value;
    return (
      <input
        type="text"
        class={this.props.class}
        aria-label={label}
        placeholder={placeholder}
        value={this.draft ?? value}
        onInput={(event) => (this.draft = textOf(event))}
        onChange={(event) => {
          const text = this.draft?.trim();
          this.draft = undefined;
          (event.target as HTMLInputElement).value = value;
          if (text !== undefined) onChange(text);
        }}
        onKeyDown={(event) => {
          if (event.key !== 'Escape') return;
          this.draft = undefined;
          (event.target as HTMLInputElement).value = value;
        }}
      />
    );
  }
}
