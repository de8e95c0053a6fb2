import { Component, h } from 'preact';

import type { Source, SourceFile } from '../api';
import { Loader } from '../ask';
import { amount, amountInWords, share } from '../format';
import { Field } from '../parts/field';
import { Pending } from '../parts/message';
import { pasted } from '../patterns';
import type { Session } from '../session';

function remarkOn({ path, readFrom }: SourceFile, source: Source): string {
  if (!path)
    return `No source lines are known. Build ${source.module || 'the code'} with -g, or load its symbols.`;
  if (!readFrom)
    return `Not found under ${source.folders}. To show it, run cairn view with --source DIR.`;
  return readFrom === path ? '' : `Shown from ${readFrom}.`;
}

/** A weight, and its share of the function's. */
function WeightCell({ value, source }: { value: number; source: Source }): JSX.Element {
  return (
    <td class="weight share" style={`background-size:${(100 * value) / source.total}% 16px`}>
      {value !== 0 && [
        <span class="hint">{amount(value, source.unit)}</span>,
        ' ',
        <span class="part">{share(value, source.total)}</span>,
      ]}
    </td>
  );
}

/** The place of a line. Clicking one, or one of its instructions, marks them all. */
type Place = `${string}:${number}`;

interface Props {
  source: Source;
  marked?: Place;
  onMark: (place: Place) => void;
}

function rowClass(total: number, hottest: number, isMarked: boolean): string {
  const heat = total === hottest ? 'hot hottest' : total > 0 ? 'hot' : '';
  return isMarked ? `${heat} marked` : heat;
}

function Listing({ file, source, marked, onMark }: Props & { file: SourceFile }): JSX.Element {
  const hottest = Math.max(...file.lines.map((line) => line.total));
  return (
    <section>
      <p class="warning" role="alert" hidden={!file.doubt}>
        It was {file.doubt}.
      </p>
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
            const place: Place = `${file.path}:${line.number}`;
            const look = rowClass(line.total, hottest, place === marked);
            return (
              <tr
                class={skips && file.readFrom ? `${look} skips` : look}
                onClick={() => onMark(place)}
              >
                <WeightCell value={line.total} source={source} />
                <WeightCell value={line.self} source={source} />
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

function Instructions({ source, marked, onMark }: Props): JSX.Element {
  const hottest = Math.max(...source.instructions.map(({ total }) => total));
  return (
    <section aria-label="Instructions">
      <p class="hint">
        {!source.hasCode &&
          `The code of ${source.module} is not at hand. Give its folder under Symbols.`}
      </p>
      <table class="listing">
        <thead>
          <tr>
            <th>Total</th>
            <th>Line</th>
            <th class="path">Instructions with weight, and those just before</th>
          </tr>
        </thead>
        <tbody>
          {source.instructions.map(({ address, text, file, line, total }) => (
            <tr
              class={rowClass(total, hottest, line > 0 && `${file}:${line}` === marked)}
              onClick={() => onMark(`${file}:${line}`)}
            >
              <WeightCell value={total} source={source} />
              <td class="number" title={file}>
                {line || ''}
              </td>
              <td class="code">
                <span class="hint">{address}</span>
                {'  '}
                {text}
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}

export class SourceView extends Component<{ session: Session }, { marked?: Place }> {
  private readonly loader = new Loader('source', () => this.setState({}));
  private scrolledTo = '';

  componentDidUpdate(): void {
    const name = this.loader.answer?.name ?? '';
    if (name !== this.scrolledTo) this.reveal('.hottest', 'center');
    this.scrolledTo = name;
  }

  private reveal(rows: string, block: ScrollLogicalPosition): void {
    for (const pane of this.base.querySelectorAll('.report')) {
      pane.querySelector(rows)?.scrollIntoView({ block });
      pane.scrollLeft = 0;
    }
  }

  render(): JSX.Element {
    const { session } = this.props;
    this.loader.want({
      ...session.selection,
      name: session.state.source,
      module: session.state.sourceModule,
    });
    const source = this.loader.answer;
    const marking = {
      marked: this.state.marked,
      onMark: (marked: Place) => this.setState({ marked }, () => this.reveal('.marked', 'nearest')),
    };
    const weightOf = (file: SourceFile) => file.lines.reduce((sum, line) => sum + line.total, 0);
    return (
      <div class="view">
        <div class="bar">
          <Field
            class="function"
            label="Function"
            placeholder="A function's name or /regex/"
            value={session.state.source || (source?.name ?? '')}
            onChange={(name) => session.go({ source: pasted(name), sourceModule: '' })}
          />
          <span class="hint">
            {source &&
              `in ${source.module}: ${amountInWords(source.total, source.unit)}, self ${amountInWords(source.self, source.unit)}`}
          </span>
        </div>
        <div class="split">
          <div class="report source" tabIndex={0} data-takes-focus>
            {source ? (
              [...source.files]
                .sort((a, b) => weightOf(b) - weightOf(a))
                .map((file) => <Listing file={file} source={source} {...marking} />)
            ) : (
              <Pending problem={this.loader.problem} />
            )}
          </div>
          {source && source.instructions.length > 0 && (
            <div class="report instructions" tabIndex={0}>
              <Instructions source={source} {...marking} />
            </div>
          )}
        </div>
      </div>
    );
  }
}
