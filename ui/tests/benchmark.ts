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
    undefined,
    { polling: 50 },
  );
}

/** From a change in the URL until the view has been painted, and until all of the page has. */
function timeChange(
  page: Page,
  change: Record<string, string>,
): Promise<[view: number, all: number]> {
  return page.evaluate(async (members) => {
    const frame = () => new Promise(requestAnimationFrame);
    const parts = new URLSearchParams(location.hash.slice(1));
    for (const [name, value] of Object.entries(members)) parts.set(name, value);
    const start = performance.now();
    history.pushState(null, '', `#${parts.toString()}`);
    dispatchEvent(new PopStateEvent('popstate'));
    await new Promise((resolve) => setTimeout(resolve));
    const until = async (flag: string) => {
      const observer = await new Promise<MutationObserver>((resolve) => {
        const check = () => document.body.dataset[flag] === 'false' && resolve(watcher);
        const watcher: MutationObserver = new MutationObserver(check);
        watcher.observe(document.body, { attributes: true });
        check();
      });
      observer.disconnect();
      await frame();
      return performance.now() - start;
    };
    return [await until('waiting'), await until('busy')] as [number, number];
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

function median(times: number[]): number {
  return [...times].sort((a, b) => a - b)[times.length >> 1] ?? NaN;
}

function timeCommand(...words: string[]): number {
  const start = performance.now();
  cairn(...words, file);
  return performance.now() - start;
}

function print(title: string, times: number[], peer: string, peerTimes: number[]): void {
  const ratio = (median(times) / median(peerTimes)).toFixed(2);
  console.log(`${title}: ${spread(times)}; ${ratio} times cairn ${peer}`);
}

const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
const starts = { tree: [] as number[], table: [] as number[], all: [] as number[] };
for (let i = 0; i < 5; i++) {
  await page.goto('about:blank');
  stopServers();
  starts.tree.push(timeCommand('tree'));
  const start = performance.now();
  await page.goto(await serve(file));
  await page.waitForFunction(() => document.querySelector('.rows .row'), undefined, {
    polling: 20,
  });
  starts.table.push(performance.now() - start);
  await painted(page);
  starts.all.push(performance.now() - start);
}
print('First paint of the table, from starting cairn view', starts.table, 'tree', starts.tree);
print('  with the timeline and the share of whole stacks', starts.all, 'tree', starts.tree);

/** Gives one member of the view each value in turn. `flags` select the same for `cairn top`. */
async function report(
  title: string,
  member: string,
  changes: [value: string, flags: string[]][],
): Promise<void> {
  const times: [number, number][] = [];
  const tops: number[] = [];
  for (const [value, flags] of changes) {
    tops.push(timeCommand('top', '--weight', 'cpu', ...flags));
    times.push(await timeChange(page, { [member]: value }));
  }
  print(
    title,
    times.map(([view]) => view),
    'top',
    tops,
  );
  print(
    '  with the rest of the page',
    times.map(([, all]) => all),
    'top',
    tops,
  );
}

const end = (JSON.parse(cairn('info', '--json', file)) as { duration_s: number }).duration_s;
function rangesOf(length: number): [string, string[]][] {
  return [0.01, 0.02, 0.03, 0.04, 0.05].map((margin) => {
    const [from = 0, to = 0] = [margin, margin + length].map((share) => Math.round(share * end));
    return [`${from * 1e9}_${to * 1e9}`, ['--from', String(from), '--to', String(to)]];
  });
}
for (const tab of ['table', 'functions', 'flame', 'chart']) {
  await timeChange(page, { tab });
  await report(`${tab}: a new range of 90% of the events`, 'range', rangesOf(0.9));
  await report(`${tab}: of 10%`, 'range', rangesOf(0.1));
}
await timeChange(page, { tab: 'table', range: '' });
await report(
  'table: a new thread',
  'threads',
  [0, 1, 2, 3, 4].map((id) => [String(id), ['--thread', String(id + 1)]]),
);
await timeChange(page, { threads: '' });
await report('table: a new zoom to 90%', 'zooms', rangesOf(0.9));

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
