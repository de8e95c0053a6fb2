import { Component, h } from 'preact';

import type { Growth } from '../api';
import { Loader } from '../ask';
import { bytes, count, counted, seconds } from '../format';
import { Pending } from '../parts/message';
import { exactly } from '../patterns';
import type { Session } from '../session';

function Sites({ session, sites }: { session: Session; sites: Growth['sites'] }): JSX.Element {
  const showSource = ({ name, module = '' }: Growth['sites'][0]['frame']) =>
    session.showEvent('Heap', { tab: 'source', source: exactly(name), sourceModule: module });
  return (
    <table class="figures">
      <tr>
        <th class="number">Growth</th>
        <th class="number">Outstanding</th>
        <th class="number">Count</th>
        <th>Call</th>
      </tr>
      {sites.map((site) => (
        <tr>
          <td class="number">+{bytes(site.rate)}/s</td>
          <td class="number">{bytes(site.bytes)}</td>
          <td class="number">{count(site.count)}</td>
          <td class="wraps">
            <button class="link" title="Show the source" onClick={() => showSource(site.frame)}>
              {site.frame.name}
            </button>
            {` [${site.heap}]${site.place && ` at ${site.place}`}`}
            <div class="hint">{site.callers && `< ${site.callers}`}</div>
          </td>
        </tr>
      ))}
    </table>
  );
}

function Report({ session, growth }: { session: Session; growth: Growth }): JSX.Element {
  const { resident, busy, sites } = growth;
  return (
    <div class="prose">
      <h2>
        {growth.count > 0
          ? `Steady growth at ${counted(growth.count, 'call')}`
          : 'Nothing keeps growing through this whole time'}
      </h2>
      <p>
        {bytes(growth.outstanding)} is outstanding at the end. The peak is {bytes(growth.peak)}, at{' '}
        {seconds(growth.peakTime, 1e6)} s.
        {resident &&
          ` Resident memory peaked at ${bytes(resident.peak)}, and was ${bytes(resident.last)} at last.`}
      </p>
      {busy && (
        <p>
          While the program allocated most, there was steady growth at {counted(busy.sites, 'call')}
          .{' '}
          <button class="link" onClick={() => session.go({ range: [busy.from, busy.to] })}>
            Select that time
          </button>
        </p>
      )}
      {sites.length > 0 && <Sites session={session} sites={sites} />}
      {sites.length < growth.count && (
        <p class="hint">Only the fastest {sites.length} are listed.</p>
      )}
    </div>
  );
}

export class GrowthView extends Component<{ session: Session }, object> {
  private readonly loader = new Loader('growth', () => this.setState({}));

  render(): JSX.Element {
    const { session } = this.props;
    this.loader.want({ ...session.selection, event: 'Heap', weight: '' });
    const growth = this.loader.answer;
    return (
      <div class="view">
        <div class="bar">
          <button onClick={() => session.showEvent('Heap', { tab: 'table', weight: 'growth' })}>
            All gains and losses, as a table
          </button>
          <span class="hint end">
            A cache that turns over is not listed, since its least size does not rise.
          </span>
        </div>
        <div class="report" tabIndex={0} data-takes-focus>
          {growth ? (
            <Report session={session} growth={growth} />
          ) : (
            <Pending problem={this.loader.problem} />
          )}
        </div>
      </div>
    );
  }
}
