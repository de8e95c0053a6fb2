import assert from 'node:assert/strict';
import { test } from 'node:test';

import { bytes, count } from '../src/format';
import { shows, withBrowser } from './browser';
import { cairn, cairnJson, compile, serve } from './programs';

interface Amount {
  bytes: number;
  count: number;
}
interface Heap {
  peak: Amount;
  growing: { growth_bytes_per_s: number; outstanding: Amount; line: number }[];
}

test('a heap with a brief peak, a cache and a leak', (suite) =>
  withBrowser(async (visit) => {
    compile('leaky_cache');
    cairn('record', '--heap', '--', './leaky_cache');
    const url = await serve();

    await suite.test('has its peak in the track, and one click selects that', () =>
      visit(url, async (viewer) => {
        const { peak } = cairnJson('heap') as Heap;
        assert.ok(peak.bytes > 40e6);
        const track = viewer.lane('Heap').locator('canvas');
        await track.waitFor();
        const [spike, ...others] = await viewer.painted(track, 11);
        assert.ok(spike && others.length === 0);
        const marker = (await viewer.painted(track, 4)).at(-1);
        assert.ok(marker && marker.to > spike.to && marker.to < spike.to + 0.02);
        await viewer.click(`peak ${bytes(peak.bytes)}`);
        await viewer.hasCells(viewer.grid().locator('.totals'), [bytes(peak.bytes)]);
        await viewer.hasCells(viewer.row('spike'), ['40.0 MB']);
        assert.equal(((await viewer.commandJson()) as { total: number }).total, peak.bytes);
      }),
    );

    await suite.test('lists what keeps growing, as `cairn heap` does', () =>
      visit(`${url}#tab=growth`, async (viewer) => {
        const { growing } = (await viewer.commandJson()) as Heap;
        const rows = await viewer.page.locator('main tr:has(td)').allInnerTexts();
        assert.equal(rows.length, growing.length);
        assert.ok(growing.some(({ outstanding }) => outstanding.count === 20_000));
        growing.forEach(({ growth_bytes_per_s: rate, outstanding, line }, index) => {
          const start = `+${bytes(rate)}/s\t${bytes(outstanding.bytes)}\t${count(outstanding.count)}\t`;
          assert.ok(
            rows[index]?.startsWith(start) && rows[index].includes(`leaky_cache.c:${line}`),
            rows[index],
          );
        });
        await viewer.click('All gains and losses, as a table');
        await viewer.typeRange('0.1', '100');
        const { total } = (await viewer.commandJson()) as { total: number };
        await viewer.hasCells(viewer.grid().locator('.totals'), [bytes(total)]);
        assert.doesNotMatch(await viewer.grid().innerText(), /%/);
      }),
    );

    await suite.test('says when leaks were released: never', () =>
      visit(`${url}#by=released&columns=weight`, (viewer) => viewer.lists(/^never$/)),
    );

    await suite.test('explains a function that freed all that it allocated', () =>
      visit(`${url}#focus=spike`, async (viewer) => {
        for (const tab of ['Hot functions', 'Flame graph', 'Source', 'Summary table']) {
          await viewer.click(tab, 'tab');
          await shows(
            viewer.page.locator('main .message:not(.failed)'),
            /freed all that they allocated\. Choose the weight Size/,
          );
        }
        await viewer.page.getByLabel('Weight').selectOption('Size');
        await viewer.hasCells(viewer.row('spike'), ['40.0 MB']);
      }),
    );
  }));
