import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import { count } from '../src/format';
import { pasted } from '../src/patterns';
import { eventually, shows, withBrowser } from './browser';
import { burst, profileOfSamples } from './made_profile';
import { cairn, cairnJson, folder, serve, write } from './programs';

const longName = 'a-thread-of-the-pool-that-serves-requests-from-the-eastern-region-of-the-shop';
const timed = write(
  'timed.json',
  profileOfSamples([...burst(0, 2500, 'early'), ...burst(2500, 2500, 'late')], longName),
);
const deepName = 'a_function_whose_name_is_far_too_long_for_what_ten_columns_leave';
const stacks = write(
  'stacks.folded',
  `app;main;parse;parse;read_[k] 60\napp;main;${deepName} 40\napp;main;it's "odd" $(x) 3\n`,
);

test('a name is found in what `cairn tree` prints', () => {
  const rows = cairn('tree', stacks).split('\n');
  for (const name of ['main', 'parse', 'read', deepName])
    assert.equal(pasted(rows.find((row) => row.includes(name)) ?? ''), name);
  assert.equal(pasted(' 9.00%  1.00%  │ └ a › … 3 calls › b_[i] ×2  (+0.30% in 4 more) '), 'b');
  assert.equal(pasted(cairn('top', stacks).split('\n')[2] ?? ''), 'read');
  assert.equal(pasted(' /a › b/ '), '/a › b/');
});

test('controls', (suite) =>
  withBrowser(async (visit) => {
    const url = await serve(timed);

    await suite.test('a start that is typed past the old end waits for its own', () =>
      visit(`${url}#range=1000000000_2000000000`, async (viewer) => {
        await viewer.typeRange('3', '4');
        await viewer.lists(/;main;late$/);
        assert.match(viewer.page.url(), /range=3000000000_4000000000/);
        await viewer.typeRange('150ms', '0.1');
        await shows(viewer.page.locator('.notice'), /start before its end/);
        assert.equal(await viewer.page.getByLabel('From, in seconds').inputValue(), '3');
      }),
    );

    await suite.test('the boxes hold the range exactly', () =>
      visit(`${url}#range=1000400001_2000600009`, async (viewer) => {
        const ends = () =>
          Promise.all(
            ['From', 'To'].map((end) => viewer.page.getByLabel(`${end}, in seconds`).inputValue()),
          );
        assert.deepEqual(await ends(), ['1.000400001', '2.000600009']);
        await viewer.drag(0.2137, 0.7771);
        await viewer.settled();
        const [from = '', to = ''] = await ends();
        const { total } = cairnJson('top', timed, '--from', from, '--to', to) as { total: number };
        await shows(viewer.row('main'), new RegExp(`\\s${count(total)}\\s`));
      }),
    );

    await suite.test('a range of most of the time has its own figures', () =>
      visit(url, async (viewer) => {
        await viewer.hasCells(viewer.row('main'), ['5,000.0 ms']);
        await viewer.typeRange('0.2', '4.9');
        await viewer.hasCells(viewer.row('early'), ['2,300.0 ms', '48.9%', '2,300.0 ms', '2,300']);
        await viewer.hasCells(viewer.row('late'), ['2,400.0 ms']);
        await viewer.settled();
        assert.match(
          (await viewer.page.locator('button.badge').getAttribute('title')) ?? '',
          / 4,700 selected/,
        );
      }),
    );

    await suite.test("two viewers keep each other's settings", async () => {
      const other = await serve(timed);
      await visit(url, async (first) => {
        await first.settled();
        await visit(other, async (second) => {
          await second.click('Columns');
          await second.click('Max', 'checkbox');
          await second.settled();
        });
        await first.click('Dark');
        await first.settled();
        const saved = readFileSync(join(folder, 'config/cairn/viewer.json'), 'utf8');
        assert.match(saved, /"max"[^]*"dark"|"dark"[^]*"max"/);
      });
      write('config/cairn/viewer.json', '{}');
    });

    await suite.test(
      '--thread holds in a range without its events, and its ID stays in sight',
      async () => {
        await visit(
          await serve(timed, '--thread', '1234567', '--from', '20', '--to', '30'),
          async ({ page }) => {
            await shows(page.locator('.chip'), /^Only thread\s+a-thread.*\s+\(1234567\)/);
            const number = page.locator('.lane.child .number');
            await page.keyboard.press('Escape');
            const [id, label] = [
              await number.boundingBox(),
              await page.locator('.lane.child .label').boundingBox(),
            ];
            assert.ok(id && label && id.width > 30 && id.x + id.width < label.x + label.width);
            await page.locator('.lane .label .name').first().click();
            await shows(page.locator('.chip'), /^Only process\s+app\s+\(7\)/);
          },
        );
      },
    );

    const totals = await serve(stacks);
    await suite.test('a filter is one step of the history, and Escape leaves its box', () =>
      visit(totals, async (viewer) => {
        const { page } = viewer;
        const filter = page.getByLabel('Only stacks with…');
        await filter.fill('a_');
        await viewer.lists(/;main;a_function\w+$/);
        await filter.fill('│ └ read_[k] ');
        await viewer.lists(/;main;parse;parse;read$/);
        await page.keyboard.press('Escape');
        await page.keyboard.press('2');
        await viewer.lists(/^read;main;parse$/, 'Hot functions');
        await page.goBack();
        await page.goBack();
        await viewer.lists(/;read;a_function/);
        assert.equal(await filter.inputValue(), '');
      }),
    );

    await suite.test('scrolling reveals the names beside ten columns', async () => {
      const file = write('long.json', profileOfSamples(burst(0, 10, deepName)));
      const columns = [
        'weight',
        'percent',
        'self',
        'count',
        'min',
        'mean',
        'max',
        'sum:period',
        'min:period',
        'max:period',
      ];
      await visit(
        `${await serve(file)}#by=process&by=stack&${columns.map((name) => `columns=${name}`).join('&')}`,
        async (viewer) => {
          const name = viewer.row(deepName).locator('.last');
          await name.waitFor({ state: 'attached' });
          assert.equal(await viewer.grid().getByRole('columnheader').count(), 11);
          await eventually(async () => {
            await viewer.grid().evaluate((grid) => grid.scrollTo(grid.scrollWidth, 0));
            assert.ok(
              await name.evaluate(
                (text) =>
                  text.scrollWidth <= text.clientWidth &&
                  text.getBoundingClientRect().right <= innerWidth,
              ),
            );
          });
        },
      );
    });

    await suite.test('the command keeps a name as text', () =>
      visit(totals, async (viewer) => {
        await viewer.row(`it's "odd" $(x)`).click();
        await viewer.page.keyboard.press('f');
        await shows(viewer.page.locator('.chip'), /odd/);
        assert.equal(((await viewer.commandJson()) as { total: number }).total, 3);
      }),
    );

    await suite.test('the help has the key of every view and of every item in a menu', () =>
      visit(totals, async (viewer) => {
        const { page } = viewer;
        await viewer.row('parse').click({ button: 'right' });
        const ofMenu = await page.locator('.menu kbd').allInnerTexts();
        await page.keyboard.press('Escape');
        const ofTabs = await page
          .getByRole('tab')
          .evaluateAll((tabs) => tabs.map((tab) => tab.getAttribute('title')?.slice(-1) ?? ''));
        await page.keyboard.press('?');
        await page.locator('.help dt').first().waitFor();
        const listed = (await page.locator('.help dt').allInnerTexts()).flatMap((keys) =>
          keys.split(', '),
        );
        assert.ok(ofMenu.length > 5);
        assert.deepEqual(
          [...ofMenu, ...ofTabs, 'c', 'Ctrl+A', 'Space'].filter((key) => !listed.includes(key)),
          [],
        );
      }),
    );
  }));
