import { Component, h } from 'preact';

interface Props {
  label: string;
  class: string;
  content: () => JSX.Element;
}

/** A button that opens a panel. Escape or a click elsewhere closes it. */
export class Popover extends Component<Props, { open: boolean }> {
  state = { open: false };

  private readonly closeFromOutside = (event: Event) => {
    if (this.state.open && !event.composedPath().includes(this.base))
      this.setState({ open: false });
  };

  private readonly closeOnEscape = (event: KeyboardEvent) => {
    if (event.key !== 'Escape' || !this.state.open) return;
    event.preventDefault();
    this.setState({ open: false });
    this.base.querySelector('button')?.focus();
  };

  componentDidMount(): void {
    document.addEventListener('pointerdown', this.closeFromOutside);
    document.addEventListener('keydown', this.closeOnEscape);
  }

  componentWillUnmount(): void {
    document.removeEventListener('pointerdown', this.closeFromOutside);
    document.removeEventListener('keydown', this.closeOnEscape);
  }

  render(): JSX.Element {
    const { label, content } = this.props;
    const { open } = this.state;
    return (
      <div class={`popover ${this.props.class}`}>
        <button aria-expanded={String(open)} onClick={() => this.setState({ open: !open })}>
          {label}
        </button>
        {open && (
          <div class="panel" role="dialog" aria-label={label}>
            {content()}
          </div>
        )}
      </div>
    );
  }
}
