import { Component, h } from 'preact';

import { anywhere } from '../actions';
import type { Query } from '../api';
import { Loader } from '../ask';
import { dateOf, spanText } from '../clock';
import { exactSeconds, sentence } from '../format';
import { Grid } from '../grid/grid';
import { Message } from '../parts/message';
import { Segments } from '../parts/segments';
import { Switch } from '../parts/switch';
import { typed } from '../patterns';
import type { Range, Session } from '../session';
import { FlameView } from './flame';
import { FunctionSearch } from './functions';

const columns = [
  { name: 'old', title: 'Old self' },
  { name: 'new', title: 'New self' },
  { name: 'self', title: 'Change' },
  { name: 'self_noise', title: 'Its noise' },
  { name: 'total', title: 'With callees' },
  { name: 'total_noise', title: 'Their noise' },
];

function titleOf({ info }: Session, [from, to]: Range): string {
  if (info.isStore) return spanText(dateOf(info, from), dateOf(info, to));
  return `${exactSeconds(from)} to ${exactSeconds(to)} s`;
}

function Changes({ session, compared }: { session: Session; compared: Query }): JSX.Element {
  const { search, compareSort: sort, compareReverse: reverse, compareFolds } = session.state;
  return (
    <div class="view">
      <div class="bar">
        <FunctionSearch session={session} />
        <span class="hint end">
          Noise is that of sampling alone, and allows for the number of functions.
        </span>
      </div>
      <Grid
        session={session}
        label="Changes"
        place={anywhere}
        headings={{
          columns,
          treeTitle: 'Function',
          sort,
          reverse,
          onSort: (compareSort, compareReverse) =>
            session.go({ compareSort, compareReverse, compareFolds: '' }),
        }}
        source={{
          name: 'difference',
          query: { ...compared, search: typed(search), sort, reverse },
          unfold: 0,
          folds: compareFolds,
          onFolds: (text) => session.adjust({ compareFolds: text }),
        }}
      />
    </div>
  );
}

/** The selection, against a range that was kept or against another recording. */
export class CompareView extends Component<{ session: Session }, object> {
  private readonly doubts = new Loader('difference', () => this.setState({}));

  private compared(): Query | undefined {
    const { session } = this.props;
    const { oldRange, oldSpan, normalize } = session.state;
    const [oldFrom, oldTo] = oldRange;
    const oldFile = oldTo === undefined;
    if (oldFile && !session.info.oldFile) return undefined;
    return { ...session.selection, oldFile, oldFrom, oldTo, oldSpan, normalize };
  }

  private body(compared?: Query): JSX.Element {
    const { session } = this.props;
    if (compared && session.state.compareFlames)
      return <FlameView session={session} compared={compared} />;
    if (compared) return <Changes session={session} compared={compared} />;
    const ranges = session.info.hasTimes
      ? 'Select a range in the timeline, keep it as the old side, and then select the new one. '
      : '';
    return (
      <Message
        text={`${ranges}To compare with another recording, start cairn view with --compare OLD`}
      />
    );
  }

  render(): JSX.Element {
    const { session } = this.props;
    const { info, state, selectedTime } = session;
    const compared = this.compared();
    if (compared) this.doubts.want({ ...compared, limit: 0 });
    const keep = () => {
      const oldRange = selectedTime ?? session.whole;
      session.go({ oldRange, oldSpan: state.span, oldTitle: titleOf(session, oldRange) });
    };
    const old = state.oldRange.length > 0 ? state.oldTitle : info.oldFile;
    const fresh = selectedTime ? titleOf(session, selectedTime) : info.file;
    return (
      <div class="view">
        <div class="bar">
          {compared && (
            <Segments
              label="Form"
              titles={['Table', 'Flames']}
              on={state.compareFlames}
              onChange={(compareFlames) => session.go({ compareFlames, flameZoom: [] })}
            />
          )}
          <span class="sides" hidden={!compared} title={`Old: ${old}\nNew: ${fresh}`}>
            Old <b>{old}</b>, new <b>{fresh}</b>
            <span class="hint">; threads and filters apply to both</span>
          </span>
          <button class={compared ? 'end' : ''} disabled={!info.hasTimes} onClick={keep}>
            Keep the range as old
          </button>
          <button
            hidden={!info.oldFile || state.oldRange.length === 0}
            onClick={() => session.go({ oldRange: [], oldSpan: [], oldTitle: '' })}
          >
            Use the other recording
          </button>
          {compared && (
            <Switch
              label="Compare shares"
              hint="Scale the old side to the total of the new"
              on={state.normalize}
              onChange={(normalize) => session.go({ normalize })}
            />
          )}
        </div>
        <div>
          {compared &&
            this.doubts.answer?.doubts?.map((doubt) => <p class="warning">{sentence(doubt)}</p>)}
        </div>
        {this.body(compared)}
      </div>
    );
  }
}
