import { Component, h } from 'preact';

import type { Source, SourceFile } from '../api';
import { Loader } from '../ask';
import { amount, amountInWords } from '../format';
import { Field } from '../parts/field';
import { Pending } from '../parts/message';
import type { Session } from '../session';

function remarkOn({ path, readFrom, doubt }: SourceFile, source: Source): string {
  if (!path)
    return `No source lines are known. Build ${source.module || 'the code'} with -g, or load its symbols.`;
  if (!readFrom)
    return `Not found under ${source.folders}. To show it, run cairn view with --source DIR.`;
  const origin = readFrom === path ? '' : `Shown from ${readFrom}. `;
  return (doubt ? `${origin}It was ${doubt}.` : origin).trim();
}

function Listing({ file, source }: { file: SourceFile; source: Source }): JSX.Element {
  const weight = (value: number) => (
    <td class="weight share" style={`background-size:${(100 * value) / source.total}% 16px`}>
      {value > 0 && amount(value, source.unit)}
    </td>
  );
  const hottest = Math.max(...file.lines.map((line) => line.total));
  return (
    <section>
      <p class="hint">{remarkOn(file, source)}</p>
      <table class="listing">
        <thead>
          <tr>
            <th>Total</th>
            <th>Self</th>
            <th>Line</th>
            <th class="path">{file.path || 'No file'}</th>
          </tr>
        </thead>
        <tbody>
          {file.lines.map((line, index) => {
            const skips = line.number - (file.lines[index - 1]?.number ?? line.number) > 1;
            const heat = line.total === hottest ? 'hot hottest' : line.total > 0 ? 'hot' : '';
            return (
              <tr class={skips && file.readFrom ? `${heat} skips` : heat}>
                {weight(line.total)}
                {weight(line.self)}
                <td class="number">{line.number || '?'}</td>
                <td class="code">{line.text}</td>
              </tr>
            );
          })}
        </tbody>
      </table>
    </section>
  );
}

export class SourceView extends Component<{ session: Session }, object> {
  private readonly loader = new Loader('source', () => this.setState({}));
  private scrolledTo = '';

  componentDidUpdate(): void {
    const name = this.loader.answer?.name ?? '';
    if (name !== this.scrolledTo)
      this.base.querySelector('.hottest')?.scrollIntoView({ block: 'center' });
    this.scrolledTo = name;
  }

  render(): JSX.Element {
    const { session } = this.props;
    this.loader.want({
      ...session.selection,
      name: session.state.source,
      module: session.state.sourceModule,
    });
    const source = this.loader.answer;
    const weightOf = (file: SourceFile) => file.lines.reduce((sum, line) => sum + line.total, 0);
    return (
      <div class="view">
        <div class="bar">
          <Field
            class="function"
            label="Function"
            placeholder="A function's name or /regex/"
            value={session.state.source || (source?.name ?? '')}
            onChange={(name) => session.go({ source: name, sourceModule: '' })}
          />
          <span class="hint">
            {source &&
              `in ${source.module}: ${amountInWords(source.total, source.unit)}, self ${amountInWords(source.self, source.unit)}`}
          </span>
        </div>
        <div class="report source" tabIndex={0} data-takes-focus>
          {source ? (
            [...source.files]
              .sort((a, b) => weightOf(b) - weightOf(a))
              .map((file) => <Listing file={file} source={source} />)
          ) : (
            <Pending problem={this.loader.problem} />
          )}
        </div>
      </div>
    );
  }
}
