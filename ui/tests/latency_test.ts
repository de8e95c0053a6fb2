import assert from 'node:assert/strict';
import { test } from 'node:test';

import { count, milliseconds } from '../src/format';
import type { Slowest, Wait } from '../src/latency/api';
import { eventually, shows, withBrowser } from './browser';
import { cairn, cairnJson, compile, needRecording, serve } from './programs';

needRecording('--capture', 'kernel', '--stackwalk', 'Wall');
compile('requests');
compile('spans');

test('slow requests', (suite) =>
  withBrowser(async (visit) => {
    cairn('record', '--stackwalk', 'call:./requests:handle+Wall', '--', './requests', 'serve');
    const url = await serve();

    await suite.test(
      'a bar of the histogram lists its calls, and a call has its critical path',
      () =>
        visit(`${url}#tab=slowest`, async (viewer) => {
          const { page } = viewer;
          const list = page.getByRole('grid', { name: 'Slowest' });
          const listsAsCommand = async () => {
            const { calls } = (await viewer.commandJson()) as Slowest;
            const durations = await list.locator('[aria-selected] td:first-child').allInnerTexts();
            assert.deepEqual(
              durations.slice(0, 5),
              calls.map((call) => milliseconds(call.duration_ms)),
            );
          };
          const { histogram, percentiles_ms, calls } = cairnJson(
            'slowest',
            '--limit',
            '20',
          ) as Slowest;
          await shows(
            page.locator('main .bar'),
            new RegExp(`2,000 events: .*p99 ${milliseconds(percentiles_ms.p99 ?? 0)}`),
          );
          const bars = page.locator('.histogram button');
          assert.deepEqual(
            await bars.locator('span:first-child').allInnerTexts(),
            histogram.map((bin) => (bin.count > 0 ? count(bin.count) : '')),
          );
          await listsAsCommand();

          await list
            .locator('[aria-selected]')
            .nth(calls.findIndex((call) => call.fields.result === 1400))
            .click();
          await shows(page.locator('.sentence'), /on table_lock, whose holder.*flush_table/);
          assert.equal(await page.locator('.path .names > div').count(), 2);
          const [waited, wake] = [
            await page.locator('.waited', { hasText: 'table_lock' }).boundingBox(),
            await page.locator('.wake.upwards').boundingBox(),
          ];
          assert.ok(
            waited && wake && Math.abs(waited.x + waited.width - wake.x) < 3 && wake.height > 30,
          );

          await bars.first().click();
          await page.getByRole('button', { name: 'All durations' }).waitFor();
          await listsAsCommand();
        }),
    );

    await suite.test("a lock's longest wait leads to its thread and time", () =>
      visit(`${url}#tab=waits`, async (viewer) => {
        const { page } = viewer;
        await viewer.click('By lock');
        const { locks } = (await viewer.commandJson()) as { locks: Wait[] };
        const lock = locks.find((one) => one.lock === 'table_lock');
        assert.ok(lock);
        const row = page.locator('.choices [aria-selected]', { hasText: 'table_lock' });
        await shows(row, new RegExp(`^${milliseconds(lock.wait_ms)}\\s.*update_table`));
        await row.click();
        await shows(page.locator('.steps').first(), /blocked on table_lock[^]*flush_table/);
        await viewer.click('Zoom to its thread and time');
        await shows(page.locator('.chip'), /Only thread\s+requests/);
        await page.getByRole('application').waitFor();
        await viewer.settled();
        await page.getByRole('application').click({ position: { x: 5, y: 8 } });
        await shows(
          page.locator('.status'),
          new RegExp(`^Blocked ${milliseconds(lock.longest_ms)}`),
        );
      }),
    );

    await suite.test('an arrow is drawn only for a wake', async () => {
      cairn('record', '--stackwalk', 'Wall', '-o', 'queue.cairn', '--', './requests', 'queue');
      await visit(`${await serve('queue.cairn')}#tab=waits&waitsByLock=true`, async ({ page }) => {
        const fromSecondLane = page.locator('.wake[style*="top: 17px"][style*="height: 34px"]');
        const only = async (name: string) => {
          await page.getByLabel('Only stacks with…').fill(name);
          await shows(page.locator('.steps').first(), new RegExp(`^[^\\n]*table_lock.*${name}`));
        };
        await only('use_table');
        assert.equal(await fromSecondLane.count(), 1);
        // The holder woke that thread, which then woke this one.
        await only('update_table');
        assert.equal(await fromSecondLane.count(), 0);
      });
    });

    await suite.test('a deadlock is told', async () => {
      cairn('record', '--stackwalk', 'Wall', '-o', 'stuck.cairn', '--', './requests', 'deadlock');
      await visit(`${await serve('stuck.cairn')}#tab=waits`, ({ page }) =>
        shows(page.locator('main .warning'), /^Deadlock.*waits for (table|index)_lock/),
      );
    });

    await suite.test('spans and marks lie under their thread, and tags select', async () => {
      cairn('record', '--stackwalk', 'Span+Wall', '-o', 'spans.cairn', '--', './spans');
      const { calls } = cairnJson('slowest', 'spans.cairn', '--where', 'name = GET /item/7') as {
        calls: { from_s: number; to_s: number; duration_ms: number }[];
      };
      const { duration_s } = cairnJson('info', 'spans.cairn') as { duration_s: number };
      const [span] = calls;
      assert.ok(span);
      await visit(await serve('spans.cairn', '--where', 'tag:user = ann'), async (viewer) => {
        const { page } = viewer;
        const totalIsTheCommands = async () => {
          const { total } = (await viewer.commandJson()) as { total: number };
          await viewer.hasCells(viewer.grid().locator('.totals'), [milliseconds(total / 1000)]);
          return total;
        };
        const ofAnn = await totalIsTheCommands();
        await viewer.click('Remove: Where tag:user = ann');
        assert.ok((await totalIsTheCommands()) > ofAnn);
        await page.getByLabel('Where', { exact: true }).fill('tag:user = bob');
        await page.keyboard.press('Enter');
        assert.ok((await totalIsTheCommands()) < ofAnn);

        const pointAt = async (title: string, seconds: number) => {
          const lane = viewer.lane(title).locator('canvas').first();
          const { width = 0 } = (await lane.boundingBox()) ?? {};
          await lane.hover({ position: { x: (width * seconds) / duration_s, y: 12 } });
        };
        await pointAt('Marks', span.to_s);
        await shows(page.getByRole('tooltip'), /^sent 7/);
        await pointAt('Spans', (span.from_s + span.to_s) / 2);
        await shows(
          page.getByRole('tooltip'),
          new RegExp(`^GET /item/7: ${milliseconds(span.duration_ms)}`),
        );
        await page.mouse.down();
        await page.mouse.up();
        await eventually(async () =>
          assert.equal(Number(await page.getByLabel('From, in seconds').inputValue()), span.from_s),
        );
      });
    });
  }));
