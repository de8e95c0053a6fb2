import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { launch } from 'puppeteer-core';

import { eventually } from './browser';
import { burst, profileOfSamples } from './made_profile';
import { cairn, folder, lacks, run, serve, stopServers, write } from './programs';

const firefox = lacks('firefox-esr') ? 'firefox' : 'firefox-esr';

test('the viewer, the one file and the SVG work in Firefox', { skip: lacks(firefox) }, async () => {
  const file = write(
    'timed.json',
    profileOfSamples([...burst(0, 300, 'early'), ...burst(600, 100, 'late')]),
  );
  const browser = await launch({
    browser: 'firefox',
    executablePath: run('sh', '-c', `command -v ${firefox}`).trim(),
    env: { ...process.env, HOME: folder },
    timeout: 120_000,
    // Older versions of Firefox lack a command that setting the viewport needs.
    defaultViewport: null,
    args: ['--width=1280', '--height=800'],
  });
  try {
    const page = await browser.newPage();
    const faults: unknown[] = [];
    page.on('pageerror', (error) => faults.push(error));
    const shows = (selector: string, text: RegExp) =>
      eventually(async () =>
        assert.match(await page.$eval(selector, (element) => element.textContent), text),
      );

    await page.goto(await serve(file));
    await shows('.rows', /main.*early/);
    await page.type('[aria-label="From, in seconds"]', '0.5\n');
    await page.keyboard.press('Escape');
    await page.keyboard.press('2');
    await shows('[aria-label="Hot functions"] .rows', /^100\.0 ms.*late/);
    for (const [key, text] of [
      ['3', /^100\.0 ms/],
      ['4', /^A sample covers/],
    ] as const) {
      await page.keyboard.press(key);
      await shows('.status', text);
      const isPainted = (canvas: HTMLCanvasElement) =>
        canvas.getContext('2d')?.getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean);
      await eventually(async () => assert.ok(await page.$eval('.boxes canvas', isPainted)));
    }

    for (const name of ['one.html', 'one.svg']) cairn('export', file, '-o', name);
    await page.goto(pathToFileURL(join(folder, 'one.html')).href);
    await shows('.status', /^400 samples/);
    await page.goto(pathToFileURL(join(folder, 'one.svg')).href);
    await page.type('input', 'late');
    await shows('[role=status]', /25\.0%/);
    assert.deepEqual(faults, []);
  } finally {
    await browser.close();
    stopServers();
  }
});
