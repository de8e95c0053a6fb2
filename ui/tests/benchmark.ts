// Times the viewer on the recording that its argument names. bench/viewer runs it.

import type { Page } from 'playwright-core';

import { launch } from './browser';
import { cairn, serve, stopServers } from './programs';

const file = process.argv[2] ?? '';

function spread(times: number[]): string {
  const sorted = [...times].sort((a, b) => a - b);
  const at = (share: number) => (sorted[Math.floor(share * (sorted.length - 1))] ?? NaN).toFixed(0);
  return `median ${at(0.5)} ms, worst ${at(1)} ms`;
}

function painted(page: Page): Promise<unknown> {
  return page.waitForFunction(
    () =>
      document.body.dataset.busy === 'false' &&
      document.querySelector('.lane') &&
      !document.querySelector('.loading'),
  );
}

/** From a change in the URL until every answer has come and been painted. */
function timeChange(page: Page, change: Record<string, string>): Promise<number> {
  return page.evaluate(async (members) => {
    const frame = () => new Promise(requestAnimationFrame);
    const parts = new URLSearchParams(location.hash.slice(1));
    for (const [name, value] of Object.entries(members)) parts.set(name, value);
    const start = performance.now();
    history.pushState(null, '', `#${parts.toString()}`);
    dispatchEvent(new PopStateEvent('popstate'));
    await new Promise((resolve) => setTimeout(resolve));
    while (document.body.dataset.busy === 'true' || document.querySelector('.loading'))
      await frame();
    await frame();
    return performance.now() - start;
  }, change);
}

/** Scrolls through all rows, a few each frame, and then leaps to the end. */
function timeScrolling(page: Page): Promise<{ frames: number[]; blank: number; rows: number }> {
  return page.evaluate(async () => {
    const scroller = document.querySelector('.scroller');
    if (!scroller) throw new Error('there is no table');
    const frames: number[] = [];
    let blank = 0;
    for (const place of [0, 0.5, 0.9]) {
      scroller.scrollTop = place * scroller.scrollHeight;
      await new Promise((resolve) => setTimeout(resolve, 500));
      for (let last = await new Promise(requestAnimationFrame), i = 0; i < 100; i++) {
        scroller.scrollTop += 220;
        const now = await new Promise(requestAnimationFrame);
        frames.push(now - last);
        last = now;
        if (
          !scroller.querySelector(`[data-index="${Math.floor((scroller.scrollTop + 220) / 22)}"]`)
        )
          blank++;
      }
    }
    return { frames, blank, rows: Number(scroller.getAttribute('aria-rowcount')) };
  });
}

const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
const starts: number[] = [];
for (let i = 0; i < 3; i++) {
  stopServers();
  const start = performance.now();
  await page.goto(await serve(file));
  await painted(page);
  starts.push(performance.now() - start);
}
console.log(`First paint, from starting cairn view to the table and timeline: ${spread(starts)}`);

const end = (JSON.parse(cairn('info', '--json', file)) as { duration_s: number }).duration_s * 1e9;
const between = (from: number, to: number) => `${Math.round(from * end)}_${Math.round(to * end)}`;
const selections = [0.01, 0.02, 0.03, 0.04, 0.05].map((margin) => between(margin, 1 - margin));
const start = performance.now();
cairn('table', file, '--by', 'process,stack', '--from', String(end / 1e11));
const terminal = performance.now() - start;
for (const tab of ['table', 'functions', 'flame', 'chart']) {
  const opening = await timeChange(page, { tab, range: '0' });
  const times: number[] = [];
  for (const range of selections) times.push(await timeChange(page, { range }));
  const opened = tab === 'table' ? '' : `; it opens in ${opening.toFixed(0)} ms`;
  console.log(`New range of over 90% of the events, in '${tab}': ${spread(times)}${opened}`);
  if (tab !== 'table') continue;
  const ratio = terminal / Math.max(...times);
  console.log(
    `  cairn table takes ${terminal.toFixed(0)} ms for one, ${ratio.toFixed(1)} times the worst`,
  );
}
await timeChange(page, { tab: 'table', range: '0' });
const threads: number[] = [];
const zooms: number[] = [];
for (const thread of ['0', '1', '2', '3_4', '5_6_7'])
  threads.push(await timeChange(page, { threads: thread }));
console.log(`New threads: ${spread(threads)}`);
await timeChange(page, { threads: 'all' });
for (const range of selections) zooms.push(await timeChange(page, { zooms: range }));
console.log(`Zoom, which also redraws the timeline: ${spread(zooms)}`);

await timeChange(page, { zooms: '0' });
await page.locator('.scroller').press('Home');
await page.keyboard.press('*');
await page.waitForFunction(
  () => Number(document.querySelector('.scroller')?.getAttribute('aria-rowcount')) > 1e5,
);
const { frames, blank, rows } = await timeScrolling(page);
const late = frames.filter((time) => time > 25).length;
console.log(
  `Scrolling ${rows.toLocaleString('en-US')} rows at 10 a frame: ${spread(frames)} a frame; ` +
    `of ${frames.length} frames, ${late} were late and ${blank} lacked rows`,
);
await browser.close();
stopServers();
