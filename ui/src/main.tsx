import { h, render } from 'preact';

import { App } from './app';
import { ask, askOfSpan, reasonOf } from './ask';
import { Message } from './parts/message';
import { Session } from './session';
import { fromFragment } from './state';
import './styles/theme.css';
import './styles/base.css';
import './styles/layout.css';
import './styles/popups.css';
import './styles/charts.css';
import './styles/grid.css';
import './styles/reports.css';
import './styles/latency.css';
import './styles/timeline.css';

async function start(): Promise<void> {
  try {
    askOfSpan(fromFragment(location.hash).span);
    const info = await ask('info', {});
    document.title = `${info.file} – Cairn`;
    // A store stays open at a time without events, so that another can be chosen.
    const hasEvents = info.isStore || info.events.some((kind) => !kind.empty);
    const nothing = [`${info.file} holds no events`, ...info.warnings].join('; ');
    render(
      hasEvents ? <App session={new Session(info)} /> : <Message text={nothing} />,
      document.body,
    );
  } catch (error) {
    render(<Message failed text={reasonOf(error)} />, document.body);
  }
}

void start();
