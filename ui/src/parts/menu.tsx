import { Component, h } from 'preact';

export interface MenuItem {
  title: string;
  /** It works without the menu too. */
  key?: string;
  /** A line is drawn above it. */
  parted?: boolean;
  run: () => void;
}

export interface MenuRequest {
  x: number;
  y: number;
  items: MenuItem[];
}

export function itemForKey(items: MenuItem[], event: KeyboardEvent): MenuItem | undefined {
  if (event.ctrlKey || event.metaKey || event.altKey) return undefined;
  return items.find((item) => item.key === event.key);
}

export function isMenuKey(event: KeyboardEvent): boolean {
  return event.key === 'ContextMenu' || (event.key === 'F10' && event.shiftKey);
}

export class Menu extends Component<{ request: MenuRequest; onClose: () => void }, object> {
  private readonly opener = document.activeElement;

  componentDidMount(): void {
    const menu = this.base.firstElementChild as HTMLElement;
    const { x, y } = this.props.request;
    menu.style.left = `${Math.max(0, Math.min(x, innerWidth - menu.offsetWidth - 4))}px`;
    menu.style.top = `${Math.max(0, Math.min(y, innerHeight - menu.offsetHeight - 4))}px`;
    menu.querySelector('button')?.focus();
  }

  private close(chosen?: MenuItem): void {
    if (this.opener instanceof HTMLElement) this.opener.focus();
    this.props.onClose();
    chosen?.run();
  }

  private onKey(event: KeyboardEvent): void {
    if (event.key === 'Enter' || event.key === ' ') return;
    event.preventDefault();
    const buttons = [...this.base.querySelectorAll('button')];
    const index = buttons.findIndex((button) => button === document.activeElement);
    const next = { ArrowDown: index + 1, ArrowUp: index - 1, Home: 0, End: -1 }[event.key];
    const item = itemForKey(this.props.request.items, event);
    if (next !== undefined) buttons.at(next % buttons.length)?.focus();
    else if (item || event.key === 'Escape' || event.key === 'Tab') this.close(item);
  }

  render(): JSX.Element {
    return (
      <div
        class="backdrop"
        onMouseDown={(event) => {
          event.preventDefault();
          if (event.target === this.base) this.close();
        }}
        onContextMenu={(event) => event.preventDefault()}
      >
        <div class="menu" role="menu" onKeyDown={(event) => this.onKey(event)}>
          {this.props.request.items.map((item) => (
            <button
              role="menuitem"
              class={item.parted ? 'parted' : ''}
              onClick={() => this.close(item)}
            >
              <span>{item.title}</span>
              {item.key && <kbd aria-hidden="true">{item.key}</kbd>}
            </button>
          ))}
        </div>
      </div>
    );
  }
}
