import { Component, h } from 'preact';

import { Loader } from '../ask';
import { count, counted, duration, milliseconds } from '../format';
import { Pending } from '../parts/message';
import { Segments } from '../parts/segments';
import type { Session } from '../session';
import type { NamedThread, Wait, Waits } from './api';
import { Choices, chosenIndex, threadText } from './choices';
import { CriticalPath } from './critical_path';
import { chainText, StackList } from './stack_list';

const idleHeading = 'Idle: waiting for work, input, another to end, or the clock';

function threadsText([first, ...others]: NamedThread[]): string {
  if (!first) return '';
  return others.length > 0
    ? `${count(others.length + 1)} threads, such as ${threadText(first)}`
    : threadText(first);
}

function titleOf({ lock, locks = [], wakers = [], state }: Wait): string {
  if (wakers.some(({ kind }) => kind === 'gil_holder')) return 'The GIL';
  if (state === 'preempted') return 'Preempted';
  return lock ?? (locks.length > 1 ? 'Several locks' : (locks[0]?.lock ?? ''));
}

function Details({ session, wait }: { session: Session; wait: Wait }): JSX.Element {
  const wakerText = ({ kind, threads }: NonNullable<Wait['wakers']>[0]) => {
    if (kind === 'gil_holder') return `The GIL was held by ${threadsText(threads)}`;
    return `Woken by ${threadsText(threads) || (kind === 'interrupt' ? 'an interrupt' : `a ${kind}`)}`;
  };
  return (
    <div class="prose">
      <h2>
        {milliseconds(wait.wait_ms)} blocked and {milliseconds(wait.ready_ms)} ready,{' '}
        {counted(wait.count, 'time')}
        {wait.open > 0 && ', and still waiting at the end'}
      </h2>
      <StackList title={threadsText(wait.threads)} stack={wait.stack} />
      {wait.locks?.map(({ lock, wait_ms }) => (
        <p>
          On <b>{lock}</b>, {milliseconds(wait_ms)}
        </p>
      ))}
      {wait.wakers?.map((waker) => (
        <StackList
          title={`${wakerText(waker)}, ${counted(waker.count, 'time')}, after ${milliseconds(waker.wait_ms)}`}
          stack={waker.kind === 'timer' ? undefined : waker.stack}
        />
      ))}
      <CriticalPath session={session} moment={wait.longest} title="The longest" />
    </div>
  );
}

function Warnings({ waits }: { waits: Waits }): JSX.Element {
  return (
    <div class="warnings">
      {waits.lost > 0 && (
        <p class="warning">{count(waits.lost)} switches were lost, so times are too low.</p>
      )}
      {waits.deadlocks.map(({ from_s, to_s, threads }) => (
        <p class="warning failed">
          Deadlock at {from_s.toFixed(3)} s, for {duration((to_s - from_s) * 1e9)}:{' '}
          {threads
            .map((one) => `${threadText(one)} waits for ${one.lock}, which ${one.holder_tid} holds`)
            .join('; ')}
          .
        </p>
      ))}
    </div>
  );
}

export class WaitsView extends Component<{ session: Session }, object> {
  private readonly loader = new Loader('waits', () => this.setState({}));

  private remark(waits: Waits, listed: number): string {
    const all = this.props.session.state.waitsByLock ? waits.lockCount : waits.placeCount;
    if (all === 0)
      return 'No wait is known to be for a futex or a file lock. Only the kernel capture names those.';
    if (listed < all) return `${count(all - listed)} shorter ones are left out.`;
    return waits.hasWakers
      ? ''
      : 'To see who woke each thread, record with --stackwalk CSwitch+ReadyThread.';
  }

  render(): JSX.Element {
    const { session } = this.props;
    const { waitsByLock } = session.state;
    this.loader.want({ ...session.selection, event: 'CSwitch', weight: '' });
    const waits = this.loader.answer;
    const list = (waitsByLock ? waits?.locks : waits?.merged) ?? [];
    const rows = list.map((wait, index) => ({
      moment: wait.longest,
      heading: wait.kind === 'idle' && list[index - 1]?.kind !== 'idle' ? idleHeading : undefined,
      cells: [
        milliseconds(wait.wait_ms),
        milliseconds(waitsByLock ? wait.longest_ms : wait.ready_ms),
        count(wait.count),
        <span>
          <b>{titleOf(wait)}</b> {chainText(wait.stack)}{' '}
          <span class="hint">{threadsText(wait.threads)}</span>
        </span>,
      ],
    }));
    const chosen =
      list[
        chosenIndex(
          session,
          list.map((wait) => wait.longest),
        )
      ];
    return (
      <div class="view">
        <div class="bar">
          <Segments
            label="Sum"
            titles={['By stack', 'By lock']}
            on={waitsByLock}
            onChange={(on) => session.go({ waitsByLock: on })}
          />
          <span role="status">
            {waits &&
              `Blocked ${counted(waits.blocking.count, 'time')} for ${milliseconds(waits.blocking.wait_ms)}, and then ready for ${milliseconds(waits.blocking.ready_ms)}. Preempted ${counted(waits.preemption.count, 'time')} for ${milliseconds(waits.preemption.ready_ms)}.`}
          </span>
        </div>
        <div>{waits && <Warnings waits={waits} />}</div>
        <div class="split">
          <Choices
            session={session}
            label="Waits"
            headings={[
              'Blocked',
              waitsByLock ? 'Longest' : 'Ready',
              'Waits',
              waitsByLock ? 'Lock' : 'Place',
            ]}
            rows={rows}
            remark={waits && this.remark(waits, list.length)}
          />
          <div class="report details" tabIndex={0}>
            {chosen && <Details session={session} wait={chosen} />}
          </div>
          <div class="instead">{!waits && <Pending problem={this.loader.problem} />}</div>
        </div>
      </div>
    );
  }
}
