import { h, render } from 'preact';

import { App } from './app';
import { ask, reasonOf } from './ask';
import { Message } from './parts/message';
import { Session } from './session';
import './styles/theme.css';
import './styles/base.css';
import './styles/layout.css';
import './styles/popups.css';
import './styles/charts.css';
import './styles/grid.css';
import './styles/reports.css';
import './styles/timeline.css';

async function start(): Promise<void> {
  try {
    const info = await ask('info', {});
    document.title = `${info.file} – Cairn`;
    const hasEvents = info.events.some((kind) => !kind.empty);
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
