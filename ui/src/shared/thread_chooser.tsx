import { Component, h } from 'preact';

import { share } from '../format';
import { SearchBox } from '../parts/search_box';
import { Switch } from '../parts/switch';
import type { Session } from '../session';
import type { Profile } from './packed';

const mostListed = 300;

/** The threads, heaviest first. With none ticked, all count. */
export class ThreadChooser extends Component<
  { session: Session; profile: Profile },
  { search: string }
> {
  state = { search: '' };

  render(): JSX.Element {
    const { session, profile } = this.props;
    const { threads: chosen } = session.state;
    const threads = profile.threads.map(({ name, tid, process, pid }, id) => ({
      id,
      weight: 0,
      title: tid === pid ? `${name} (${tid})` : `${name} (${tid}) of ${process}`,
    }));
    let all = 0;
    for (const { thread, weight } of profile.stacks) {
      const own = threads[thread];
      if (own) own.weight += weight;
      all += weight;
    }
    const matching = threads
      .filter(({ title }) => title.toLowerCase().includes(this.state.search.trim().toLowerCase()))
      .sort((a, b) => b.weight - a.weight);
    return (
      <div>
        <div class="lists">
          <ul>
            {matching.slice(0, mostListed).map(({ id, title, weight }) => (
              <li key={String(id)}>
                <Switch
                  label={title}
                  on={chosen.includes(id)}
                  onChange={(on) =>
                    session.go({
                      threads: on ? [...chosen, id] : chosen.filter((other) => other !== id),
                    })
                  }
                />
                <span class="hint">{share(weight, all)}</span>
              </li>
            ))}
            <li class="hint" hidden={matching.length <= mostListed}>
              More are left out; search for them.
            </li>
          </ul>
        </div>
        <div class="bar">
          <SearchBox
            label="Find a thread"
            hint="A part of its name or ID"
            value={this.state.search}
            onChange={(search) => this.setState({ search })}
          />
          <button
            onClick={() =>
              session.go({
                threads: matching.length < threads.length ? matching.map(({ id }) => id) : [],
              })
            }
          >
            {matching.length < threads.length ? 'All of these' : 'All threads'}
          </button>
        </div>
      </div>
    );
  }
}
