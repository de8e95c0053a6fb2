import { Component, h } from 'preact';

import { anywhere, showButterfly } from '../actions';
import type { Doctor, Finding, Tally } from '../api';
import { Loader } from '../ask';
import { count, counted, sentence, share } from '../format';
import { Pending } from '../parts/message';
import { Switch } from '../parts/switch';
import { exactly } from '../patterns';
import type { Session } from '../session';

function Meter({ tally: { stacks, repaired, broken } }: { tally: Tally }): JSX.Element {
  const parts = { whole: stacks - repaired - broken, repaired, broken };
  return (
    <span class="meter" aria-hidden="true">
      {Object.entries(parts).map(
        ([name, part]) => part > 0 && <i class={name} style={`flex:${part / stacks}`} />,
      )}
    </span>
  );
}

function FindingCard(props: { session: Session; finding: Finding; stacks: number }): JSX.Element {
  const { session, finding, stacks } = props;
  const outcome = finding.repaired ? 'repaired' : 'broken';
  const entry = (title: string, texts: string[]) =>
    texts.some(Boolean) && [
      <dt>{title}</dt>,
      <dd>
        {texts.map((text) => (
          <p>{text}</p>
        ))}
      </dd>,
    ];
  const showStacks = () => showButterfly(session, exactly(finding.name), anywhere);
  return (
    <article class={`finding ${outcome}`}>
      <h3>
        <span>
          {finding.name} <span class="hint">{finding.module}</span>
        </span>
        <span class="outcome">
          {counted(finding.stacks, 'stack')} {outcome} ({share(finding.stacks, stacks)})
        </span>
        <button hidden={finding.name === '[unknown]'} onClick={showStacks}>
          Show callers
        </button>
      </h3>
      <dl>
        {entry('Why', [sentence(finding.detail)])}
        {entry('Evidence', finding.evidence.map(sentence))}
        {entry('Source', [finding.source])}
        {entry('Fix', finding.fix ? [sentence(finding.fix)] : [])}
        {finding.directives.length > 0 && [
          <dt />,
          <dd>
            <pre>{finding.directives.join('\n')}</pre>
          </dd>,
        ]}
      </dl>
    </article>
  );
}

function Threads({ session, report }: { session: Session; report: Doctor }): JSX.Element {
  return (
    <table class="figures">
      <tr>
        <th>Thread</th>
        <th class="number">Stacks</th>
        <th class="number">Repaired</th>
        <th class="number">Broken</th>
        <th />
      </tr>
      {report.threads.map((thread) => (
        <tr>
          <td>
            <button
              class="link"
              onClick={() => session.go({ threads: [thread.id], processes: [] })}
            >
              {thread.name}
            </button>
          </td>
          <td class="number">{count(thread.stacks)}</td>
          <td class="number">{share(thread.repaired, thread.stacks)}</td>
          <td class="number">{share(thread.broken, thread.stacks)}</td>
          <td>
            <Meter tally={thread} />
          </td>
        </tr>
      ))}
    </table>
  );
}

export class HealthView extends Component<{ session: Session }, { all: boolean }> {
  state = { all: false };
  private readonly loader = new Loader('doctor', () => this.setState({}));

  private report(report: Doctor): JSX.Element {
    const { session } = this.props;
    const { stacks, repaired, broken, findings, minor } = report;
    if (stacks === 0) return <p class="message">The selected events have no stacks.</p>;
    return (
      <div class="prose">
        <h2>
          {counted(stacks, 'stack')}: {count(stacks - broken)} whole
          {repaired > 0 && ` (${count(repaired)} of them repaired from the machine code)`},{' '}
          {count(broken)} broken
        </h2>
        <Meter tally={report} />
        {report.fromStacksAlone && (
          <p class="hint">Another tool made this profile; it is judged by its stacks.</p>
        )}
        {findings.length === 0 && <p>No findings.</p>}
        {findings.map((finding) => (
          <FindingCard session={session} finding={finding} stacks={stacks} />
        ))}
        {minor > 0 && (
          <button disabled={this.state.all} onClick={() => this.setState({ all: true })}>
            Show {counted(minor, 'smaller finding')}
          </button>
        )}
        <Threads session={session} report={report} />
      </div>
    );
  }

  render(): JSX.Element {
    const { session } = this.props;
    this.loader.want({ ...session.selection, all: this.state.all });
    const report = this.loader.answer;
    return (
      <div class="view">
        <div class="bar">
          <Switch
            label="Rejoin broken stacks"
            on={session.state.rejoin}
            onChange={(rejoin) => session.go({ rejoin, folds: '', flameZoom: [] })}
          />
          <span class="hint" role="status">
            {report && this.loader.query.rejoin
              ? `${count(report.grafted)} of ${counted(report.broken, 'broken stack')} had one possible caller, and are grafted under it in every view.`
              : 'Grafts a broken stack under its callers, where its thread shows just one path there.'}
          </span>
        </div>
        <div class="report" tabIndex={0} data-takes-focus>
          {report ? this.report(report) : <Pending problem={this.loader.problem} />}
        </div>
      </div>
    );
  }
}
