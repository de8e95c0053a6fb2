import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';

import { amount, count } from '../src/format';
import { eventually, shows, type Viewer, withBrowser } from './browser';
import { cairn, cairnJson, compile, folder, needRecording, write } from './programs';

needRecording('--stackwalk', 'Wall');

interface Weighed {
  function: string;
  self: number;
  total: number;
}

const markup = '</script><img src=x onerror=alert(1)>]]>';
const stacks = write(
  'stacks.folded',
  `app;main;parse;scan 50\napp;main;parse;parse;read_[k] 10\napp;main;${markup} 30\napp;[broken];scan 10\n`,
);

function exported(name: string, ...words: string[]): string {
  cairn('export', '-o', name, ...words);
  return pathToFileURL(join(folder, name)).href;
}

/** Seeded, with recursion, inlined calls, breaks and empty stacks. */
function randomStacks(): string {
  let state = 1;
  const below = (end: number) => (state = (state * 48_271) % 2_147_483_647) % end;
  const frame = () => `f${below(9)}${below(4) === 0 ? '_[i]' : ''}`;
  const stack = () => [
    `app${below(2)}`,
    ...(below(8) === 0 ? ['[broken]'] : []),
    'start',
    ...Array.from({ length: below(12) }, frame),
  ];
  return Array.from({ length: 400 }, () => `${stack().join(';')} ${1 + below(50)}\n`).join('');
}

/** Each row of the grid, as its name and the figures of these columns. */
async function copiedRows(viewer: Viewer, grid: string, columns: number[]): Promise<string[]> {
  await viewer.settled();
  await viewer.grid(grid).press('Control+a');
  await viewer.page.evaluate(() => {
    navigator.clipboard.writeText = (text) =>
      Promise.resolve(void (document.body.dataset.copied = text));
    delete document.body.dataset.copied;
  });
  await viewer.page.keyboard.press('Control+c');
  const text = (await viewer.page.locator('body[data-copied]').getAttribute('data-copied')) ?? '';
  return text
    .split('\n')
    .slice(1, -1)
    .map((line) => line.split('\t'))
    .map((cells) => [cells.at(-3)?.trim(), ...columns.map((column) => cells[column])].join(' '))
    .sort();
}

function asRows(list: Weighed[]): string[] {
  return list.map((row) => `${row.function} ${row.self} ${row.total}`).sort();
}

test('one file', (suite) =>
  withBrowser(async (visit) => {
    await suite.test('has the tree and the hot functions of the commands', async () => {
      const file = write('random.folded', randomStacks());
      await visit(`${exported('random.html', file)}#tab=functions`, async (viewer) => {
        const { functions } = cairnJson('top', file) as { functions: Weighed[] };
        assert.deepEqual(await copiedRows(viewer, 'Hot functions', [0, 2]), asRows(functions));
        await viewer.click('Summary table', 'tab');
        await viewer.lists(/start;f/);
        for (const key of ['End', '*', 'Home', '*']) await viewer.grid().press(key);
        const { nodes } = cairnJson('tree', file) as { nodes: Weighed[] };
        await eventually(async () =>
          assert.deepEqual(await copiedRows(viewer, 'Summary table', [2, 0]), asRows(nodes)),
        );
      });
    });

    await suite.test('keeps names as text, and searches, zooms and inverts', async () => {
      const url = exported('names.html', stacks);
      assert.doesNotMatch(
        readFileSync(join(folder, 'names.html'), 'utf8'),
        /onerror=alert|https?:\/\/(?!www\.w3\.org)/,
      );
      await visit(url, async (viewer) => {
        const { page } = viewer;
        await page.getByLabel('Search functions').fill('PARSE');
        await shows(page.locator('main'), /Matches: 60 samples \(60\.0%\)/);
        for (const key of ['ArrowUp', 'ArrowUp', 'ArrowUp', 'ArrowRight', 'Enter'])
          await page.getByRole('application').press(key);
        await eventually(async () => assert.ok(await page.getByText('Reset zoom').isEnabled()));
        await page.reload();
        await shows(page.locator('.status'), /^30 samples.*<\/script><img/);
        await viewer.click('Inverted', 'checkbox');
        await shows(page.locator('.status'), /^100 samples/);
        await page.getByRole('application').press('ArrowDown');
        await shows(page.locator('.status'), /^60 samples.*scan/);
        await page.keyboard.press('d');
        await shows(page.locator('.status'), /^40 samples/);
        assert.equal(await page.locator('img').count(), 0);
      });
    });

    await suite.test('has a choice of threads, and blames a wait as `cairn top` does', async () => {
      compile('decoder');
      cairn('record', '--stackwalk', 'Wall', '--', './decoder');
      await visit(`${exported('wall.html', '--weight', 'wall')}#tab=functions`, async (viewer) => {
        await viewer.click('Threads');
        const choice = viewer.page.locator('.threads label', { hasText: ' of decoder' });
        const tid = /\((\d+)\)/.exec(await choice.innerText())?.[1] ?? '';
        await choice.click();
        await viewer.click('Threads');
        const { functions, total } = cairnJson('top', '--weight', 'wall', '--thread', tid) as {
          functions: Weighed[];
          total: number;
        };
        await viewer.hasCells(viewer.grid('Hot functions').locator('.totals'), [
          amount(total, 'us'),
        ]);
        assert.deepEqual(await copiedRows(viewer, 'Hot functions', [0, 2]), asRows(functions));
        await shows(viewer.page.locator('.chip'), new RegExp(`\\(${tid}\\)`));
      });
    });

    await suite.test(
      'says what it selects, and keeps the weights of stacks that are too deep',
      async () => {
        const middle = (index: number) =>
          Array.from({ length: 4000 }, (_, depth) =>
            depth === 2000 ? `rare${index % 3}` : 'walk',
          );
        const deep = write(
          'deep.folded',
          Array.from(
            { length: 400 },
            (_, index) => `app;main;f${index};${middle(index).join(';')} ${index + 1}\n`,
          ).join(''),
        );
        await visit(
          `${exported('deep.html', deep, '--ignore', 'f7')}#tab=functions`,
          async (viewer) => {
            await shows(
              viewer.page.locator('.warnings'),
              /not the whole recording.*--ignore f7[^]*lacks its middle/,
            );
            const { functions } = cairnJson('top', deep, '--ignore', 'f7') as {
              functions: Weighed[];
            };
            assert.deepEqual(await copiedRows(viewer, 'Hot functions', [0, 2]), asRows(functions));
          },
        );
      },
    );

    await suite.test('says so if it was cut short', async () => {
      const page = readFileSync(join(folder, 'names.html'), 'utf8').replace(
        /(id="profile">.{40})[^<]*/,
        '$1',
      );
      await visit(pathToFileURL(write('cut.html', page)).href, (viewer) =>
        shows(viewer.page.getByRole('alert'), /cut short/),
      );
    });

    await suite.test('as an SVG has zoom and search', () =>
      visit(exported('names.svg', stacks), async ({ page }) => {
        const box = (name: string) => page.locator('g', { hasText: name }).first();
        const widthOf = async (name: string) =>
          (await box(name).locator('rect').boundingBox())?.width;
        await page.getByLabel('Search').fill('SCAN');
        assert.equal(await page.getByRole('status').textContent(), 'Matches: 60.0% of the width');
        await page.getByLabel('Search').fill('/^read$/');
        assert.equal(await page.getByRole('status').textContent(), 'Matches: 10.0% of the width');
        await box('onerror').click();
        assert.ok(Math.abs(((await widthOf('onerror')) ?? 0) - 1180) < 2);
        assert.equal(await box('onerror').locator('text').textContent(), markup);
        assert.ok(await box('parse').isHidden());
        await page.getByRole('button', { name: 'Reset zoom' }).click();
        assert.equal(count(((await widthOf('parse')) ?? 0) / 11.8), '60');
      }),
    );
  }));
