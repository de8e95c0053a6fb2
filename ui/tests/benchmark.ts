// Times the viewer on the recording that its argument names. bench/viewer runs it.

import type { Page } from 'playwright-core';

import { launch } from './browser';
import { cairn, serve, serverCpuMs, stopServers } from './programs';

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

/** Scrolls by ten rows a frame, at the start, the middle and the end. */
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
console.log(
  `First paint, from starting cairn view: ${spread(starts)} (server CPU: ${serverCpuMs()} ms)`,
);

/** Gives one member of the view each value in turn, and returns the longest time. */
async function report(title: string, member: string, values: string[]): Promise<number> {
  const cpu = serverCpuMs();
  const times: number[] = [];
  for (const value of values) times.push(await timeChange(page, { [member]: value }));
  console.log(
    `${title}: ${spread(times)} (server CPU: ${(serverCpuMs() - cpu) / values.length} ms)`,
  );
  return Math.max(...times);
}

const end = (JSON.parse(cairn('info', '--json', file)) as { duration_s: number }).duration_s * 1e9;
const ranges = [0.01, 0.02, 0.03, 0.04, 0.05].map(
  (margin) => `${Math.round(margin * end)}_${Math.round((1 - margin) * end)}`,
);
const start = performance.now();
cairn('table', file, '--by', 'process,stack', '--from', String(end / 1e11));
const terminal = performance.now() - start;
const worst = await report('Table, new range of over 90% of the events', 'range', ranges);
console.log(
  `  cairn table takes ${terminal.toFixed(0)} ms, ${(terminal / worst).toFixed(1)} times the worst`,
);
for (const tab of ['functions', 'flame', 'chart']) {
  await report(`Opening '${tab}'`, 'tab', [tab]);
  await report('  new range', 'range', ranges);
}
await timeChange(page, { tab: 'table', range: '' });
await report('Table, new threads', 'threads', ['0', '1', '2', '3_4', '5_6_7']);
await timeChange(page, { threads: '' });
await report('Table and timeline, new zoom', 'zooms', ranges);

await timeChange(page, { zooms: '' });
await page.locator('.scroller').press('Home');
await page.keyboard.press('*');
await page.waitForFunction(
  () => Number(document.querySelector('.scroller')?.getAttribute('aria-rowcount')) > 1e5,
);
const devtools = await page.context().newCDPSession(page);
await devtools.send('Performance.enable', { timeDomain: 'threadTicks' });
const { frames, blank, rows } = await timeScrolling(page);
const { metrics } = await devtools.send('Performance.getMetrics');
const pageCpuMs = (metrics.find(({ name }) => name === 'TaskDuration')?.value ?? NaN) * 1000;
const late = frames.filter((time) => time > 25).length;
console.log(
  `Scrolling ${rows.toLocaleString('en-US')} rows at 10 a frame: ${spread(frames)} a frame; ` +
    `of ${frames.length} frames, ${late} were late and ${blank} lacked rows ` +
    `(the page's main thread: ${(pageCpuMs / frames.length).toFixed(1)} ms of CPU a frame)`,
);
await browser.close();
stopServers();
