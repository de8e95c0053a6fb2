import { Component, h } from 'preact';

import type { Answers, Progress } from '../api';
import { ask, forgetAnswers, Loader, reasonOf } from '../ask';
import { count, counted, sentence } from '../format';
import { Message, Pending } from '../parts/message';
import type { Session } from '../session';

const pollMs = 100;

function Modules({ modules }: Answers['nameless']): JSX.Element {
  if (modules.length === 0) return <Message text="every frame in the selection has a name" />;
  return (
    <div class="prose">
      <h2>Modules with frames that have no name</h2>
      <table class="figures">
        <tr>
          <th>Module</th>
          <th class="number">Stacks</th>
          <th>Why</th>
        </tr>
        {modules.map(({ name, path, stacks, advice }) => (
          <tr>
            <td title={path}>{name || 'No module'}</td>
            <td class="number">{count(stacks)}</td>
            <td>{advice && sentence(advice)}</td>
          </tr>
        ))}
      </table>
    </div>
  );
}

interface State {
  folder: string;
  progress?: Progress;
  failure: string;
}

export class SymbolsView extends Component<{ session: Session }, State> {
  state: State = { folder: '', failure: '' };
  private readonly loader = new Loader('nameless', () => this.setState({}));

  /** It goes on if the user turns to another view. */
  private async load(): Promise<void> {
    const { session } = this.props;
    try {
      let progress = await ask('load_symbols', { folder: this.state.folder.trim() });
      while (progress.running) {
        this.setState({ progress, failure: '' });
        await new Promise((resolve) => setTimeout(resolve, pollMs));
        progress = await ask('progress', {});
      }
      this.setState({ progress, failure: progress.failure });
      await session.followNewNames();
      forgetAnswers();
      // Rows are known by their names, which may have changed.
      session.adjust(progress.named > 0 ? { folds: '', flameZoom: [] } : {});
    } catch (error) {
      this.setState({ progress: undefined, failure: reasonOf(error) });
    }
  }

  private outcome(): string {
    const { progress, failure } = this.state;
    if (failure || !progress) return failure && sentence(failure);
    if (progress.running) return `Reading ${progress.module || 'the modules'}…`;
    return progress.named > 0
      ? `Named ${counted(progress.named, 'more frame')}.`
      : 'Found no new names.';
  }

  render(): JSX.Element {
    const { folder, progress, failure } = this.state;
    this.loader.want(this.props.session.selection);
    const nameless = this.loader.answer;
    const submit = (event: Event) => {
      event.preventDefault();
      void this.load();
    };
    return (
      <div class="view">
        <form class="bar" onSubmit={submit}>
          <input
            type="text"
            class="function"
            aria-label="Folder"
            placeholder="A folder of binaries or debug files; or nothing, to look in the usual places"
            value={folder}
            onInput={(event) => this.setState({ folder: (event.target as HTMLInputElement).value })}
          />
          <button type="submit" disabled={progress?.running ?? false}>
            Load symbols
          </button>
          <progress
            hidden={!progress?.running}
            max={Math.max(progress?.total ?? 0, 1)}
            value={String(progress?.done ?? 0)}
          />
          <span role="status" class={failure ? 'failed' : ''}>
            {this.outcome()}
          </span>
        </form>
        <div class="report" tabIndex={0} data-takes-focus>
          {nameless ? (
            <Modules modules={nameless.modules} />
          ) : (
            <Pending problem={this.loader.problem} />
          )}
        </div>
      </div>
    );
  }
}
