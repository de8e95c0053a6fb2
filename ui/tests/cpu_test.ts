import assert from 'node:assert/strict';
import { test } from 'node:test';

import { eventually, shows, withBrowser } from './browser';
import { cairn, compile, needRecording, run, serve, write } from './programs';

needRecording();
compile('decoder');

function timesOf(name: string): number[] {
  const table = cairn('table', '--by', 'time', '--focus', name, '--thread', 'decoder', '--json');
  return (JSON.parse(table) as { rows: { time: number }[] }).rows.map((row) => row.time);
}

test('a CPU investigation', (suite) =>
  withBrowser(async (visit) => {
    await suite.test('goes from the overview to the function that breaks stacks', async () => {
      cairn('record', '--unwinder', 'cfi', '--', './decoder');
      const { duration_s } = JSON.parse(cairn('info', '--json')) as { duration_s: number };
      await visit(await serve(), async (viewer) => {
        const { page } = viewer;
        const badge = page.getByRole('button', { name: /whole stacks/ });
        await viewer.lists(/^decoder \(\d+\);.*transform_block/);
        await shows(badge, /^[3-7]\d\.\d+% whole/);

        // The busiest thread comes first under its process.
        await page.locator('.lane.child .label').first().click();
        await viewer.click('Hot functions', 'tab');
        await viewer.lists(/^transform_block;clear_buffer;.*read_header/, 'Hot functions');
        await viewer.row('lay_out_page', 'Hot functions').waitFor({ state: 'detached' });

        const idle =
          (Math.max(...timesOf('read_header')) + Math.min(...timesOf('clear_buffer'))) / 2;
        await viewer.drag(idle / 1e9 / duration_s, 0.999);
        await viewer.click('Zoom in');
        await viewer.lists(/^transform_block;clear_buffer;(?!.*read_header)/, 'Hot functions');
        const [from = 0, to = 0] = (/zooms=(\d+)_(\d+)/.exec(page.url()) ?? [])
          .slice(1)
          .map(Number);
        const top = cairn(
          'top',
          '--json',
          '--focus',
          'transform_block',
          '--from',
          String(from / 1e9),
          '--to',
          String(to / 1e9),
        );
        const { total } = JSON.parse(top) as { total: number };

        // The tree splits at its root, into the broken stacks and the whole ones.
        await viewer.click('Summary table', 'tab');
        await viewer.lists(/^decoder \(\d+\);\[broken\];transform_block;.*clone/);
        await shows(
          viewer.row('transform_block').getByRole('gridcell').nth(3),
          new RegExp(`^${total}$`),
        );

        await badge.click();
        await shows(
          page.locator('.finding.broken').first(),
          /^transform_block[^]*no unwind info[^]*\.cfi_startproc/,
        );

        await page.goBack();
        await page.reload();
        await viewer.lists(/\[broken\];transform_block/);
        await viewer.click('Hot functions', 'tab');
        await viewer.click('Zoom out');
        await page.keyboard.press('Escape');
        await viewer.lists(/read_header/, 'Hot functions');
      });
    });

    await suite.test('shows derived frames, source lines and the stack chart', async () => {
      cairn('record', '--', './decoder');
      await visit(await serve(), async (viewer) => {
        const { page } = viewer;
        await viewer.lists(/decode_image;transform_block/);
        await shows(viewer.row('transform_block'), /derived/);
        await viewer.row('clear_buffer').click({ button: 'right' });
        await viewer.click('Source', 'menuitem');
        await shows(page.locator('.hottest').first(), /ms[^]*The hot line/);

        await viewer.click('Stack chart', 'tab');
        await shows(page.getByRole('combobox', { name: 'Thread' }), /decoder/);
        await eventually(async () => {
          await page.getByRole('application').press('ArrowDown');
          assert.match(
            await page.locator('.status').innerText(),
            /ms from .* s · (decode_image|read_header)/,
          );
        });
        await page.keyboard.press('Enter');
        await eventually(() => Promise.resolve(assert.match(page.url(), /zooms=/)));
      });
      write('elsewhere/empty', '');
      await visit(
        `${await serve('--source', 'elsewhere')}#tab=source&source=clear_buffer`,
        async ({ page }) => {
          await shows(page.locator('.source'), /Not found under .*elsewhere/);
          assert.doesNotMatch(await page.locator('.source').innerText(), /The hot line/);
        },
      );
    });

    await suite.test('loads symbols for a stripped program', async () => {
      write('symbols/empty', '');
      run('cp', 'decoder', 'symbols/');
      run('strip', 'decoder');
      cairn('record', '--', './decoder');
      await visit(await serve(), async (viewer) => {
        const { page } = viewer;
        await viewer.lists(/;decoder\+0x[0-9a-f]+/);
        await viewer.click('Symbols', 'tab');
        await shows(page.locator('.figures'), /decoder.*stripped/);
        await page.getByLabel('Folder').fill('nowhere');
        await viewer.click('Load symbols');
        await shows(page.locator('form'), /not a folder/);
        await page.getByLabel('Folder').fill('symbols');
        await viewer.click('Load symbols');
        await shows(page.locator('form'), /Named \d+ more frames/);
        await viewer.click('Summary table', 'tab');
        await viewer.lists(/decode_image;transform_block/);
      });
    });
  }));
