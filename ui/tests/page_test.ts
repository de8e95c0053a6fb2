import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { test } from 'node:test';

import { shortName, splitScope } from '../src/format';
import { eventually, shows, withBrowser } from './browser';
import { profileNaming } from './made_profile';
import { folder, serve, stopServers, write } from './programs';

const markup = '<img src=x onerror=alert(1)>';
const stacks = write(
  'stacks.folded',
  [
    'app;main;parse;scan 50',
    'app;main;parse;parse;read_[k] 10',
    'app;main;Drawing_[l];draw;blend_[i] 20',
    `app;main;${markup};=cmd() 12`,
    'app;[broken];scan 8',
  ].join('\n'),
);

test('long names fold their template arguments', () => {
  assert.equal(shortName('std::map<a, std::less<b>>::operator<<', 0), 'std::map<…>::operator<<');
  assert.equal(shortName('<T as Trait>::call<u8>', 0), '<T as Trait>::call<…>');
  assert.equal(shortName('a<b', 0), 'a<b');
  assert.deepEqual(splitScope('a::b<c::d>::e<f::g>'), ['a::b<c::d>::', 'e<f::g>']);
});

test('the page', (suite) =>
  withBrowser(async (visit) => {
    const url = await serve(stacks);

    await suite.test('keeps names as text, in rows, charts and copies', () =>
      visit(url, async (viewer) => {
        const { page } = viewer;
        await viewer.row(markup).locator('.twisty').click();
        await viewer.lists(/alert\(1\)>;=cmd\(\)/);
        await page.keyboard.press('Shift+ArrowDown');
        await page.keyboard.press('Control+c');
        await shows(page.locator('.notice'), /Copied 2 rows/);
        assert.equal(
          (await page.evaluate(() => navigator.clipboard.readText())).replace(
            /\t[^\t]*\t[^\t]*\n/g,
            '\n',
          ),
          `Count\tShare (%)\tSelf\tName\n12\t12\t0\t${markup}\n12\t12\t12\t  '=cmd()\n`,
        );
        await page.keyboard.press('ArrowUp');
        await page.keyboard.press('f');
        await shows(page.locator('.chip'), /With\s+<img/);
        await viewer.click('Flame graph', 'tab');
        await shows(page.locator('.status'), /12 samples/);
        for (let i = 0; i < 3; i++) await page.keyboard.press('ArrowUp');
        await shows(page.locator('.status'), /<img src=x/);
        assert.equal(await page.locator('img').count(), 0);
      }),
    );

    await suite.test('marks frames, transforms the tree, and undoes it with Back', () =>
      visit(url, async (viewer) => {
        const { page } = viewer;
        await viewer.row('main').click();
        await page.keyboard.press('*');
        await shows(viewer.row('read'), /kernel/);
        await shows(viewer.row('blend'), /inlined/);
        await shows(viewer.row('Drawing'), /label/);
        await viewer.row('parse').click({ button: 'right' });
        await viewer.click('Merge into its callers', 'menuitem');
        await viewer.lists(/;main;scan;Drawing/);
        await page.goBack();
        await viewer.lists(/;main;parse;scan;parse;read;Drawing;draw;blend/);

        await viewer.click(/92\.0+% whole stacks/);
        await viewer.click('Rejoin broken stacks', 'checkbox');
        await shows(page.locator('main'), /8 of 8 broken stacks/);
        await viewer.click('Summary table', 'tab');
        await shows(viewer.grid(), /100\.0%\s+–\s+main/);
      }),
    );

    await suite.test('searches, zooms and inverts the flame graph', () =>
      visit(`${url}#tab=flame`, async (viewer) => {
        const { page } = viewer;
        const status = page.locator('.status');
        await page.getByLabel('Search functions').fill('PARSE');
        await shows(page.locator('main'), /Matches: 60 samples \(60\.0%\)/);
        const chart = page.getByRole('application');
        const { width = 0, height = 0 } = (await chart.boundingBox()) ?? {};
        await chart.dblclick({ position: { x: width * 0.7, y: height - 3.5 * 19 } });
        await eventually(async () => assert.ok(await page.getByText('Reset zoom').isEnabled()));
        await page.reload();
        await shows(status, /20 samples.*Drawing/);
        await viewer.click('Inverted', 'checkbox');
        await shows(status, /100 samples/);
        await chart.press('ArrowDown');
        await shows(status, /58 samples.*scan/);
      }),
    );

    await suite.test('remembers the columns and the theme between runs', async () => {
      await visit(url, async (viewer) => {
        await viewer.click('Dark');
        await viewer.click('Columns');
        await viewer.click('Function', 'checkbox');
        await viewer.click('Move Function up');
        await viewer.lists(/^scan;app/);
        // Each change is saved in turn, so the file exists before it holds the last one.
        await eventually(async () => {
          const saved = await readFile(join(folder, 'config/cairn/viewer.json'), 'utf8');
          assert.match(saved, /"by": \[\s*"function"/);
        });
        await viewer.page.waitForSelector('body[data-busy=false]');
      });
      await visit(await serve(stacks), async (viewer) => {
        await shows(viewer.grid(), /Function › Process › Stack/);
        assert.equal(await viewer.page.locator('html').getAttribute('data-theme'), 'dark');
        await viewer.click('Columns');
        await viewer.click('Reset');
        await viewer.lists(/^app.*;main;parse/);
      });
    });

    await suite.test('holds few of 100,000 rows, and reaches the last', async () => {
      const lines = Array.from({ length: 100_000 }, (_, i) => `app;main;f${i} ${100_000 - i}\n`);
      await visit(await serve(write('wide.folded', lines.join(''))), async (viewer) => {
        await viewer.lists(/main;f0;f1;/);
        await viewer.page.keyboard.press('End');
        await shows(viewer.cursor(), /^f99999$/);
        assert.ok((await viewer.grid().getByRole('row').count()) < 100);
      });
    });

    await suite.test(
      'shows markers, and starts with the selection of the command line',
      async () => {
        const marked = write('marked.json', profileNaming(Array<string>(11).fill('a.js')));
        await visit(await serve(marked, '--from', '0.002', '--to', '0.004'), async (viewer) => {
          const { page } = viewer;
          await viewer.lists(/\);f2;f3$/);
          await page.getByLabel('To, in seconds').fill('0.005');
          await page.keyboard.press('Enter');
          await viewer.lists(/\);f2;f3;f4$/);
          await page.keyboard.press('Tab');
          await page.keyboard.press('Escape');
          const lane = viewer.lane('Marker').locator('canvas');
          const { width = 0 } = (await lane.boundingBox()) ?? {};
          await lane.hover({ position: { x: width * 0.4, y: 10 } });
          await shows(page.getByRole('tooltip'), /Reflow/);
          await lane.click();
          await viewer.lists(/^Reflow;main/);
        });
      },
    );

    await suite.test('says in words what is empty or wrong', () =>
      visit(`${url}#focus=pars&range=x&by=nothing&zooms=1`, async (viewer) => {
        const { page } = viewer;
        for (const tab of ['Summary table', 'Hot functions', 'Flame graph', 'Source']) {
          await viewer.click(tab, 'tab');
          await shows(page.locator('main .message'), /No function matches 'pars'.*parse/);
        }
        await viewer.click('Stack chart', 'tab');
        await shows(page.locator('main'), /no times/);
        await viewer.click('Hot functions', 'tab');
        await page.getByLabel('Only stacks with…').fill('/(/');
        await shows(page.locator('main').getByRole('alert'), /Bad regex/);
        stopServers();
        await page.getByLabel('Only stacks with…').fill('');
        await shows(page.locator('main').getByRole('alert'), /no longer answers/);
      }),
    );
  }));
