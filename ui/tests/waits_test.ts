import assert from 'node:assert/strict';
import { test } from 'node:test';

import { eventually, shows, withBrowser } from './browser';
import { cairn, compile, needRecording, serve } from './programs';

const flags = ['--stackwalk', 'Profile+CSwitch+ReadyThread'];
needRecording(...flags);

test("the preset for waits leads from the longest wait to its waker's stack", () =>
  withBrowser(async (visit) => {
    compile('decoder');
    cairn('record', ...flags, '--', './decoder');
    await visit(await serve(), async (viewer) => {
      const { page } = viewer;
      await viewer.click('Waits');
      await page.getByLabel('Only stacks with…').fill('/^main$/');
      await viewer.lists(/^decoder \(\d+\);_start;.*main;/);
      await viewer.grid().press('End');
      await shows(viewer.grid(), /Waker kind\s+thread[^]*Waker\s+decoder[^]*kernel/);
      // The lanes of the process and of the other thread go once the timeline has the filter too.
      await viewer.lane('decoder').nth(1).waitFor({ state: 'detached' });
      // The main thread is blocked near the end, however long a busy machine makes its work take.
      const lane = viewer.lane('decoder').locator('canvas');
      await eventually(async () => {
        const { width = 0, height = 0 } = (await lane.boundingBox()) ?? {};
        await page.mouse.move(0, 0);
        await lane.hover({ position: { x: width * 0.95, y: height / 2 } });
        assert.match(await page.getByRole('tooltip').innerText({ timeout: 2000 }), /Blocked: /);
      });
    });
  }));
