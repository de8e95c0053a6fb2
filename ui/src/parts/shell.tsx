import { Component, h } from 'preact';

import { sentence } from '../format';
import type { Session } from '../session';
import { Menu } from './menu';

export interface Tab {
  id: string;
  title: string;
  /** The key that opens it. */
  key: string;
  /** It has its own events and weight. */
  fixed?: boolean;
  view: (session: Session) => JSX.Element;
}

interface Props {
  session: Session;
  tabs: Tab[];
  header: JSX.Element;
  timeline?: JSX.Element;
  filters: JSX.Element;
}

export function shownTab(session: Session, tabs: Tab[]): Tab | undefined {
  return tabs.find((tab) => tab.id === session.state.tab) ?? tabs[0];
}

function isTyping(target: EventTarget | null): target is HTMLElement {
  const isField = target instanceof HTMLInputElement && target.type !== 'checkbox';
  return isField || target instanceof HTMLSelectElement;
}

function focus(selector: string): void {
  document.querySelector<HTMLElement>(selector)?.focus();
}

/** What surrounds the views: their tabs, the page's keys, the menu and notices. */
export class Shell extends Component<Props, object> {
  private openedTab = '';

  componentDidMount(): void {
    addEventListener('keydown', (event) => this.onKey(event));
    this.componentDidUpdate();
  }

  /** The keyboard goes to each view as it opens, unless the user is stepping through the tabs. */
  componentDidUpdate(): void {
    const { tab } = this.props.session.state;
    if (tab === this.openedTab) return;
    this.openedTab = tab;
    const stepping = document.activeElement?.matches('[role=tab]:focus-visible');
    focus(stepping ? '[role=tab][aria-selected=true]' : 'main [data-takes-focus]');
  }

  private onKey(event: KeyboardEvent): void {
    const { session, tabs } = this.props;
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    const tab = tabs.find(({ key }) => key === event.key);
    if (isTyping(event.target)) {
      if (event.key !== 'Escape') return;
      event.target.blur();
      focus('main [data-takes-focus]');
    } else if (tab) session.go({ tab: tab.id });
    else if (event.key === 'z') session.zoomIn();
    else if (event.key === 'x') session.zoomOut();
    else if (event.key === 'Escape') session.go({ range: [] });
    else if (event.key === '?') document.querySelector<HTMLElement>('.help > button')?.click();
    else if (event.key === '/')
      [...document.querySelectorAll<HTMLElement>('[type=search]')].pop()?.focus();
    else return;
    event.preventDefault();
  }

  private stepTabs(event: KeyboardEvent, index: number): void {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const { session, tabs } = this.props;
    if (step) session.go({ tab: tabs.at((index + step) % tabs.length)?.id });
  }

  render(): JSX.Element {
    const { session, tabs, header, timeline, filters } = this.props;
    const shown = shownTab(session, tabs);
    return (
      <div class="app">
        {header}
        <div class="warnings">
          {session.info.warnings.map((warning) => (
            <p class="warning">{sentence(warning)}</p>
          ))}
        </div>
        {timeline}
        {filters}
        <nav class="bar tabs">
          <div role="tablist" aria-label="Views">
            {tabs.map((tab, index) => (
              <button
                role="tab"
                title={`Key: ${tab.key}`}
                aria-selected={String(tab === shown)}
                tabIndex={tab === shown ? 0 : -1}
                onClick={() => session.go({ tab: tab.id })}
                onKeyDown={(event) => this.stepTabs(event, index)}
              >
                {tab.title}
              </button>
            ))}
          </div>
        </nav>
        <main role="tabpanel" aria-label={shown?.title}>
          {shown?.view(session)}
        </main>
        <div>
          {session.menu && (
            <Menu request={session.menu} onClose={() => session.showMenu(undefined)} />
          )}
        </div>
        <div class="notice" role="status" hidden={!session.notice}>
          {session.notice && sentence(session.notice)}
        </div>
      </div>
    );
  }
}
