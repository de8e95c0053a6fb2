import { Component, h } from 'preact';

import type { Info } from './api';
import { Loader } from './ask';
import { SlowestView } from './latency/slowest';
import { WaitsView } from './latency/waits';
import { FilterBar } from './parts/filter_bar';
import { Header } from './parts/header';
import { Message } from './parts/message';
import { Shell, shownTab, type Tab } from './parts/shell';
import type { Session } from './session';
import { Timeline } from './timeline/timeline';
import { ButterflyView } from './views/butterfly';
import { CompareView } from './views/compare';
import { GrowthView } from './views/growth';
import { HealthView } from './views/health';
import { SourceView } from './views/source';
import { StackChartView } from './views/stack_chart';
import { SymbolsView } from './views/symbols';
import { tabsOfTotals } from './views/tabs';

function tabsOf(info: Info): Tab[] {
  const hasSwitches = info.events.some(
    ({ name, keys }) => name === 'CSwitch' && keys.some((key) => key.name === 'waker_stack'),
  );
  const tabs: (Tab | false)[] = [
    ...tabsOfTotals,
    {
      id: 'chart',
      key: '4',
      title: 'Stack chart',
      view: (session) =>
        info.hasTimes ? (
          <StackChartView session={session} />
        ) : (
          <Message text="this profile has no times to chart; the flame graph shows its totals" />
        ),
    },
    {
      id: 'butterfly',
      key: '5',
      title: 'Butterfly',
      view: (session) => <ButterflyView session={session} />,
    },
    {
      id: 'source',
      key: '6',
      title: 'Source',
      view: (session) => <SourceView session={session} />,
    },
    {
      id: 'health',
      key: '7',
      title: 'Stack health',
      view: (session) => <HealthView session={session} />,
    },
    {
      id: 'symbols',
      key: '8',
      title: 'Symbols',
      view: (session) => <SymbolsView session={session} />,
    },
    {
      id: 'compare',
      key: '9',
      title: 'Compare',
      view: (session) => <CompareView session={session} />,
    },
    hasSwitches && {
      id: 'waits',
      key: 'W',
      title: 'Waits',
      fixed: true,
      view: (session) => <WaitsView session={session} />,
    },
    info.timed.length > 0 && {
      id: 'slowest',
      key: 'S',
      title: 'Slowest',
      fixed: true,
      view: (session) => <SlowestView session={session} />,
    },
    info.hasLifetimes && {
      id: 'growth',
      key: 'G',
      title: 'Heap growth',
      fixed: true,
      view: (session) => <GrowthView session={session} />,
    },
  ];
  return tabs.filter((tab) => tab !== false);
}

export class App extends Component<{ session: Session }, object> {
  private readonly summary = new Loader('summary', () => this.setState({}));
  private readonly tasks = new Loader('chosen_tasks', () => this.setState({}));
  private readonly tabs = tabsOf(this.props.session.info);

  componentDidMount(): void {
    this.props.session.onChange = () => this.setState({});
  }

  render(): JSX.Element {
    const { session } = this.props;
    const fixed = shownTab(session, this.tabs)?.fixed ?? false;
    this.summary.want(session.selection);
    const summary = this.summary.answer;
    const { processes, threads } = session.state;
    this.tasks.want({ processes, threads });
    return (
      <Shell
        session={session}
        tabs={this.tabs}
        header={<Header session={session} summary={summary} tabs={this.tabs} fixed={fixed} />}
        timeline={<Timeline session={session} />}
        filters={<FilterBar session={session} tasks={this.tasks.answer} fixed={fixed} />}
      />
    );
  }
}
