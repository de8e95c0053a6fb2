import { Component, h } from 'preact';

import { Loader } from '../ask';
import { duration, milliseconds, seconds } from '../format';
import { Legend, stateLegend } from '../parts/legend';
import { Pending } from '../parts/message';
import type { Session } from '../session';
import type { Moment, Path, Step } from './api';
import { threadText } from './choices';
import { chainText } from './stack_list';

/** latency.css has the same. */
const laneHeight = 34;

/** A lane for each thread. A line runs from each waker to the thread that it woke. */
function Picture({ path }: { path: Path }): JSX.Element {
  const placeOf = (time: number) => (100 * (time - path.from)) / (path.to - path.from);
  const across = (from: number, to: number) =>
    `left:${placeOf(from)}%;width:${placeOf(to) - placeOf(from)}%`;
  const drawLink = ({ waiter, waker, cause, lock, parts }: Path['links'][0]) =>
    parts.map(([from, to, isWoken]) => [
      <span
        class="waited"
        style={`top:${waiter * laneHeight}px;${across(from, to)}`}
        title={`Blocked ${duration(to - from)}${lock && ` on ${lock}`}${cause && `, waiting for ${cause}`}`}
      >
        {lock || (cause && `waiting for ${cause}`)}
      </span>,
      isWoken && waker !== null && waker !== waiter && (
        <i
          class={waker > waiter ? 'wake upwards' : 'wake downwards'}
          style={`left:${placeOf(to)}%;top:${(Math.min(waiter, waker) + 0.5) * laneHeight}px;height:${Math.abs(waker - waiter) * laneHeight}px`}
        />
      ),
    ]);
  return (
    <figure class="path" aria-label="Critical path">
      <div class="names">
        {path.lanes.map(({ name, tid }) => (
          <div title={name}>
            <b>{name}</b> <span class="hint">{tid}</span>
          </div>
        ))}
      </div>
      <div class="tracks">
        {path.lanes.map(({ stretches }) => (
          <div>
            {stretches.map(([state, from, to]) => (
              <i class={state} style={across(from, to)} title={`${duration(to - from)} ${state}`} />
            ))}
          </div>
        ))}
        {path.links.map(drawLink)}
      </div>
      <figcaption class="hint">
        {duration(path.to - path.from)} from {seconds(path.from, 1e3)} s{' '}
        <Legend entries={[...stateLegend, ['idle-box', 'blocked, off the path']]} />
      </figcaption>
    </figure>
  );
}

function Steps({ steps }: { steps: Step[] }): JSX.Element {
  return (
    <ul class="steps">
      {steps.map((step) => (
        <li>
          {threadText(step)}:{' '}
          <b>
            {milliseconds(step.time_ms)} {step.state}
          </b>
          {step.lock && ` on ${step.lock}`} <span class="hint">in {chainText(step.stack)}</span>
          {step.meanwhile && step.meanwhile.length > 0 && <Steps steps={step.meanwhile} />}
        </li>
      ))}
    </ul>
  );
}

/** What a thread waited for during a wait or a call, and what its wakers did meanwhile. */
export class CriticalPath extends Component<
  { session: Session; moment: Moment; title: string },
  object
> {
  private readonly loader = new Loader('path', () => this.setState({}));

  render(): JSX.Element {
    const { session, moment, title } = this.props;
    this.loader.want({ ...session.transforms, ...moment });
    const isCurrent = Object.entries(moment).every(
      ([name, value]) => this.loader.query[name] === value,
    );
    const path = isCurrent ? this.loader.answer : undefined;
    const select = () =>
      session.go({
        tab: 'chart',
        zooms: [...session.state.zooms, moment.from, moment.to + 1],
        range: [],
        threads: [moment.thread],
        processes: [],
        where: [],
      });
    return (
      <section>
        <h3>
          {title} <button onClick={select}>Zoom to its thread and time</button>
        </h3>
        {path ? (
          [
            <p class="sentence">
              {path.steps.length > 1 && 'The longest part: '}
              {path.sentence}
            </p>,
            <Picture path={path} />,
            <Steps steps={path.steps} />,
          ]
        ) : (
          <Pending problem={isCurrent ? this.loader.problem : undefined} />
        )}
      </section>
    );
  }
}
