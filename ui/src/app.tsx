import { Component, h } from 'preact';

import { Loader } from './ask';
import { sentence } from './format';
import { Chips } from './parts/chips';
import { Header } from './parts/header';
import { Menu } from './parts/menu';
import { Message } from './parts/message';
import { SearchBox } from './parts/search_box';
import type { Session } from './session';
import { Timeline } from './timeline/timeline';
import { ButterflyView } from './views/butterfly';
import { FlameView } from './views/flame';
import { FunctionsView } from './views/functions';
import { HealthView } from './views/health';
import { SourceView } from './views/source';
import { StackChartView } from './views/stack_chart';
import { SymbolsView } from './views/symbols';
import { TableView } from './views/table';

const tabs: { id: string; title: string; view: (session: Session) => JSX.Element }[] = [
  { id: 'table', title: 'Summary table', view: (session) => <TableView session={session} /> },
  {
    id: 'functions',
    title: 'Hot functions',
    view: (session) => <FunctionsView session={session} />,
  },
  { id: 'flame', title: 'Flame graph', view: (session) => <FlameView session={session} /> },
  {
    id: 'chart',
    title: 'Stack chart',
    view: (session) =>
      session.info.hasTimes ? (
        <StackChartView session={session} />
      ) : (
        <Message text="this profile has no times to chart; the flame graph shows its totals" />
      ),
  },
  { id: 'butterfly', title: 'Butterfly', view: (session) => <ButterflyView session={session} /> },
  { id: 'source', title: 'Source', view: (session) => <SourceView session={session} /> },
  { id: 'health', title: 'Stack health', view: (session) => <HealthView session={session} /> },
  { id: 'symbols', title: 'Symbols', view: (session) => <SymbolsView session={session} /> },
];

function isTyping(target: EventTarget | null): boolean {
  const isField = target instanceof HTMLInputElement && target.type !== 'checkbox';
  return isField || target instanceof HTMLSelectElement;
}

export class App extends Component<{ session: Session }, object> {
  private readonly summary = new Loader('summary', () => this.setState({}));
  private shownTab = '';

  componentDidMount(): void {
    this.props.session.onChange = () => this.setState({});
    addEventListener('keydown', (event) => this.onKey(event));
    this.componentDidUpdate();
  }

  /** The keyboard goes to each view as it opens, unless the user is stepping through the tabs. */
  componentDidUpdate(): void {
    const { tab } = this.props.session.state;
    if (tab === this.shownTab) return;
    this.shownTab = tab;
    const stepping = document.activeElement?.matches('[role=tab]:focus-visible');
    const selector = stepping ? '[role=tab][aria-selected=true]' : 'main [data-takes-focus]';
    document.querySelector<HTMLElement>(selector)?.focus();
  }

  private onKey(event: KeyboardEvent): void {
    const { session } = this.props;
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    if (isTyping(event.target)) return;
    const tab = tabs[Number(event.key) - 1];
    if (tab) session.go({ tab: tab.id });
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
    if (step) this.props.session.go({ tab: tabs.at((index + step) % tabs.length)?.id });
  }

  render(): JSX.Element {
    const { session } = this.props;
    const shown = tabs.find((tab) => tab.id === session.state.tab) ?? tabs[0];
    this.summary.want(session.selection);
    return (
      <div class="app">
        <Header session={session} summary={this.summary.answer} />
        <div>
          {session.info.warnings.map((warning) => (
            <p class="warning">{sentence(warning)}</p>
          ))}
        </div>
        <Timeline session={session} />
        <nav class="bar tabs">
          <div role="tablist" aria-label="Views">
            {tabs.map((tab, index) => (
              <button
                role="tab"
                title={`Key: ${index + 1}`}
                aria-selected={String(tab === shown)}
                tabIndex={tab === shown ? 0 : -1}
                onClick={() => session.go({ tab: tab.id })}
                onKeyDown={(event) => this.stepTabs(event, index)}
              >
                {tab.title}
              </button>
            ))}
          </div>
          <SearchBox
            label="Only stacks with…"
            value={session.state.filter}
            onChange={(filter) => session.adjust({ filter })}
          />
        </nav>
        <Chips session={session} task={this.summary.answer?.task ?? ''} />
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
