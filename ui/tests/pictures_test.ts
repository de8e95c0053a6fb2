import assert from 'node:assert/strict';
import { test } from 'node:test';

import { shows, type Viewer, withBrowser } from './browser';
import { burst, profileOfSamples } from './made_profile';
import { cairn, serve, write } from './programs';

function rounds(count: number, round: (index: number) => [number, string][]): string {
  return profileOfSamples(Array.from({ length: count }, (_, index) => round(index)).flat());
}

async function chartRow(viewer: Viewer, depth: number): ReturnType<Viewer['painted']> {
  await viewer.page.locator('.chart-axis .ruler').waitFor();
  return viewer.painted(viewer.page.locator('.boxes canvas'), depth * 19 + 1);
}

test('pictures', (suite) =>
  withBrowser(async (visit) => {
    await suite.test('30 rounds of work and sleep are 30 boxes', async () => {
      const file = write(
        'rounds.json',
        rounds(30, (index) => burst(1000 * index, 50, 'work')),
      );
      await visit(`${await serve(file)}#tab=chart`, async (viewer) => {
        assert.equal((await chartRow(viewer, 0)).length, 30);
        for (const key of ['ArrowDown', 'ArrowRight'])
          await viewer.page.getByRole('application').press(key);
        await shows(viewer.page.locator('.status'), /^50\.0 ms from 0\.999 s · main/);
      });
    });

    await suite.test('a thread that seldom works is not drawn as busy', async () => {
      const sparse = write(
        'sparse.json',
        rounds(17, (index) => burst(300 * index, 1, 'work')),
      );
      await visit(`${await serve(sparse)}#tab=chart&range=100000000_5000000000`, async (viewer) => {
        const boxes = await chartRow(viewer, 0);
        assert.equal(boxes.length, 16);
        assert.ok(boxes.every(({ from, to }) => to - from < 0.002));
      });
      // Here every pixel has samples.
      const long = write(
        'long.json',
        rounds(5000, (index) => burst(300 * index, 1, 'work')),
      );
      await visit(`${await serve(long)}#tab=chart`, async (viewer) => {
        assert.ok(
          (await chartRow(viewer, 0)).every(({ colour }) => Number(colour.split(',')[3]) < 100),
        );
        await viewer.page.getByRole('application').press('ArrowDown');
        await shows(viewer.page.locator('.status'), /^4,999\.0 ms in the 1,499\.\d s from/);
      });
    });

    await suite.test('stacks that a filter drops leave a gap', async () => {
      const file = write(
        'mixed.json',
        profileOfSamples([...burst(0, 490, 'a'), ...burst(490, 10, 'b'), ...burst(500, 500, 'a')]),
      );
      await visit(`${await serve(file)}#tab=chart&ignore=b`, async (viewer) => {
        const [first, second, third] = await chartRow(viewer, 0);
        assert.ok(first && second && !third);
        assert.ok(Math.abs(first.to - 0.49) < 0.003 && Math.abs(second.from - 0.5) < 0.003);
      });
    });

    await suite.test('a range past the end keeps bursts at their times', async () => {
      const file = write(
        'five.json',
        profileOfSamples([...burst(0, 10, 'a'), ...burst(4000, 1000, 'a')]),
      );
      await visit(`${await serve(file)}#tab=chart`, async (viewer) => {
        await viewer.typeRange('2', '10');
        await viewer.click('Zoom in');
        await shows(viewer.page.locator('.chart-axis'), /^2 s|^2\.0 s/);
        const lane = await viewer.painted(viewer.page.locator('.lane canvas').first(), 22);
        for (const [only, other] of [lane, await chartRow(viewer, 0)]) {
          assert.ok(only && !other);
          assert.ok(Math.abs(only.from - 2 / 8) < 0.005 && Math.abs(only.to - 3 / 8) < 0.005);
        }
      });
    });

    await suite.test('after rejoining, each caller is one row with all of its weight', async () => {
      const file = write(
        'broken.folded',
        'app;main;decode;idct 30\napp;[broken];idct 50\napp;[broken];lost 5\n',
      );
      assert.match(cairn('tree', file, '--rejoin'), /94\.12%.*main/);
      await visit(await serve(file, '--rejoin'), async (viewer) => {
        await viewer.lists(/^app[^;]*;main;decode;idct;\[broken\]$/);
        await viewer.hasCells(viewer.row('decode'), ['80', '94.1%']);
      });
    });

    await suite.test(
      'a function that is both inlined and called is one row of the butterfly',
      async () => {
        const file = write(
          'both.folded',
          'app;main;a;mix_[i];x 7\napp;main;b;mix;y 5\napp;run_[py];step_[py] 2\n',
        );
        const url = await serve(file);
        await visit(`${url}#tab=butterfly&base=mix`, async (viewer) => {
          await viewer.lists(/^mix;a;b$/, 'Callers');
          await viewer.lists(/^mix;x;y$/, 'Callees');
          await viewer.hasCells(viewer.row('mix', 'Callers'), ['12']);
        });
        await visit(`${url}#tab=butterfly&base=step`, async (viewer) => {
          await viewer.lists(/^step;run$/, 'Callers');
          await viewer.click('Flame graph', 'tab');
          await viewer.page.getByLabel('Search functions').fill('step');
          await shows(viewer.page.locator('main'), /Matches: 2 samples/);
        });
      },
    );
  }));
