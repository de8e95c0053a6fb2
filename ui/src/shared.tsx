// The page that `cairn export --format html` writes. It holds its profile, and asks no server.

import { Component, h, render } from 'preact';

import type { Info } from './api';
import { answerWith, reasonOf } from './ask';
import { weightTitles } from './layouts';
import { Chips } from './parts/chips';
import { StackFilter } from './parts/filter_bar';
import { RecordingTitle } from './parts/header';
import { Help } from './parts/help';
import { Message } from './parts/message';
import { Popover } from './parts/popover';
import { Shell } from './parts/shell';
import { Session } from './session';
import { LocalAnswers } from './shared/answers';
import { type Profile, unpack } from './shared/packed';
import { ThreadChooser } from './shared/thread_chooser';
import { tabsOfTotals } from './views/tabs';

function infoOf({ file, command, started, duration, warnings, event, weight }: Profile): Info {
  const keys = [
    { name: 'process_name', unit: 'text' },
    { name: 'stack', unit: 'stack' },
  ];
  const start = { event, weight, tab: 'flame' };
  return {
    file,
    command,
    started,
    duration,
    warnings,
    start,
    standsAlone: true,
    events: [
      {
        name: event,
        count: 0,
        empty: false,
        lost: 0,
        weights: [weight],
        usual_weight: weight,
        first_weight: weight,
        keys,
        amounts: [],
      },
    ],
    oldFile: '',
    isStore: false,
    host: '',
    origin: null,
    whole: null,
    hasLifetimes: false,
    timed: [],
    hasTimes: false,
    hasRuntimeFrames: false,
    settings: '',
  };
}

class SharedApp extends Component<{ session: Session; profile: Profile }, object> {
  componentDidMount(): void {
    this.props.session.onChange = () => this.setState({});
  }

  render(): JSX.Element {
    const { session, profile } = this.props;
    const only = profile.threads[session.state.threads[0] ?? -1];
    const header = (
      <header class="bar">
        <h1>Cairn</h1>
        <RecordingTitle session={session} />
        <span class="hint">
          {profile.event}, by{' '}
          {weightTitles[profile.weight]?.replace(/^[A-Z](?=[a-z])/, (first) => first.toLowerCase())}
        </span>
        <button onClick={() => session.toggleTheme()}>{session.dark ? 'Light' : 'Dark'}</button>
        <Popover
          label="Help"
          class="help"
          content={() => <Help tabs={tabsOfTotals} standsAlone />}
        />
      </header>
    );
    const filters = (
      <div class="bar filters">
        <Popover
          label="Threads"
          class="threads"
          content={() => <ThreadChooser session={session} profile={profile} />}
        />
        <StackFilter session={session} />
        <Chips
          session={session}
          named={only && { noun: 'thread', numbers: [only.tid], name: only.name }}
        />
      </div>
    );
    return <Shell session={session} tabs={tabsOfTotals} header={header} filters={filters} />;
  }
}

async function start(): Promise<void> {
  try {
    const profile = await unpack(document.getElementById('profile')?.textContent ?? '');
    const answers = new LocalAnswers(profile);
    answerWith((name, query) =>
      Promise.resolve().then(() =>
        name === 'table' || name === 'functions' || name === 'flame' ? answers[name](query) : {},
      ),
    );
    document.title = `${profile.file} – Cairn`;
    render(<SharedApp session={new Session(infoOf(profile))} profile={profile} />, document.body);
  } catch (error) {
    render(
      <Message
        failed
        text={`cannot read the profile in this page, which may have been cut short: ${reasonOf(error)}`}
      />,
      document.body,
    );
  }
}

void start();
