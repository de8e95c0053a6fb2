import { h } from 'preact';

import { showButterfly } from '../actions';
import { Grid } from '../grid/grid';
import { keyTitle } from '../layouts';
import { Chip } from '../parts/chips';
import { Field } from '../parts/field';
import { pasted } from '../patterns';
import type { Session } from '../session';
import { totalsInView } from './table';

export function ButterflyView({ session }: { session: Session }): JSX.Element {
  const { base, baseKey, within, withinKeys } = session.state;
  const place = { baseKey, within, withinKeys };
  const wing = (title: string, inverted: boolean, folds: 'callerFolds' | 'calleeFolds') => {
    // A caller's own weight has nothing to do with its calls of the function.
    const [query, headings] = totalsInView(session, title, inverted ? 'self' : '');
    return (
      <Grid
        session={session}
        label={title}
        place={place}
        headings={headings}
        source={{
          name: 'table',
          query: { ...query, by: [...withinKeys, baseKey], within, base, inverted },
          unfold: base ? 1 : 0,
          folds: session.state[folds],
          onFolds: (text) => session.adjust({ [folds]: text }),
        }}
      />
    );
  };
  const leave = (index: number) => {
    const without = (list: string[]) => list.filter((_, other) => other !== index);
    showButterfly(session, base, {
      baseKey,
      within: without(within),
      withinKeys: without(withinKeys),
    });
  };
  return (
    <div class="view">
      <div class="bar">
        <Field
          class="function"
          label="Function"
          placeholder="A function's name or /regex/; or right-click a row in any view"
          value={base}
          onChange={(name) => showButterfly(session, pasted(name), place)}
        />
        {within.map((text, index) => (
          <Chip
            what={keyTitle(withinKeys[index] ?? '')}
            text={text}
            onRemove={() => leave(index)}
          />
        ))}
        {baseKey !== 'stack' && (
          <Chip
            what="In"
            text={keyTitle(baseKey)}
            onRemove={() => showButterfly(session, base, { ...place, baseKey: 'stack' })}
          />
        )}
      </div>
      <div class="wings">
        {wing('Callers', true, 'callerFolds')}
        {wing('Callees', false, 'calleeFolds')}
      </div>
    </div>
  );
}
