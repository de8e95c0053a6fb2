import assert from 'node:assert/strict';
import { test } from 'node:test';

import { amount } from '../src/format';
import { shows, withBrowser } from './browser';
import { cairnJson, compile, needRecording, run, serve } from './programs';

needRecording('--capture', 'kernel');
const skip = process.getuid?.() !== 0 && 'needs root, to keep the agent in a PID namespace';

/** The tests' browser is five and a half hours ahead of UTC. */
function localText(seconds: number): string {
  return new Date((seconds + 5.5 * 3600) * 1000).toISOString().slice(0, 19);
}

test("an agent's store opens by date and time of day", { skip }, () =>
  withBrowser(async (visit) => {
    compile('decoder');
    // It prints a whole second that lies between the two runs.
    const script = `"$0" agent -F 499 --every 1s --store store &
      until ls store/*/*.cairn >/dev/null 2>&1; do sleep 0.1; done
      cp decoder earlier; ./earlier; sleep 1; date +%s; ./decoder; kill $!; wait`;
    const between = Number(
      run(
        'unshare',
        '--pid',
        '--fork',
        '--kill-child',
        '--mount-proc',
        'sh',
        '-c',
        script,
        process.env.CAIRN ?? '',
      ),
    );
    await visit(await serve('store'), async (viewer) => {
      const { page } = viewer;
      const open = async (from: number, to: number) => {
        await page.locator('.store > button').click();
        // The input drops seconds that are zero.
        await page.getByLabel('Start').fill(localText(from).replace(/:00$/, ''));
        await page.getByLabel('End').fill(localText(to).replace(/:00$/, ''));
        await Promise.all([page.waitForEvent('load'), viewer.click('Open')]);
        await shows(
          page.locator('.store > button'),
          new RegExp(`, ${localText(from).slice(11)} to `),
        );
      };
      await viewer.lists(/earlier/);
      await shows(page.locator('.timeline .ruler'), new RegExp(localText(between).slice(11, 17)));

      await open(between - 600, between);
      await viewer.lists(/^earlier(?!.*;decoder \()/);
      await viewer.click('Compare', 'tab');
      await viewer.click('Keep the range as old');

      await open(between, between + 600);
      const { total } = cairnJson(
        'top',
        'store',
        '--weight',
        'cpu',
        '--from',
        `${localText(between)}+05:30`,
      ) as { total: number };
      await shows(
        viewer.grid('Changes').locator('.totals'),
        new RegExp(`^[\\d,.]+ ms\\s+${amount(total, 'us')}\\s`),
      );
      await viewer.click('Summary table', 'tab');
      await viewer.hasCells(viewer.grid().locator('.totals'), [amount(total, 'us')]);
      assert.equal(((await viewer.commandJson()) as { total: number }).total, total);

      await viewer.typeRange(localText(between).slice(11), localText(between + 500).slice(11));
      await viewer.hasCells(viewer.grid().locator('.totals'), [amount(total, 'us')]);
      assert.match(page.url(), /range=/);

      await open(between - 90_000, between - 80_000);
      await shows(page.locator('.warnings'), /lies outside the recording/);
      await viewer.settled();
      assert.equal(await page.getByRole('alert').count(), 0);
      await page.locator('.store > button').click();
      await page.locator('.calendar button').last().click();
      await shows(page.locator('.store > button'), /, \d\d:00:00 to .*\d\d:00:00$/);
    });
  }),
);
