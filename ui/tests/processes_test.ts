import assert from 'node:assert/strict';
import { test } from 'node:test';

import { shows, withBrowser } from './browser';
import { cairn, needRecording, serve, write } from './programs';

needRecording();

test('processes of one name show the arguments that tell them apart', () =>
  withBrowser(async (visit) => {
    write('count.sh', 'i=0; while [ $i -lt 200000 ]; do i=$((i + 1)); done');
    const script = write('both.sh', 'sh count.sh first.c & sh count.sh "<b>second.c"; wait');
    cairn('record', '--', 'sh', script);
    await visit(await serve(), async ({ page }) => {
      const notes = page.locator('.lane .label .note');
      await shows(notes, /^.*first\.c$/m);
      await shows(notes, /^.*<b>second\.c'?$/m);
      const label = page.locator('.lane .label', { hasText: 'first.c' });
      assert.match((await label.getAttribute('title')) ?? '', /\nsh count\.sh first\.c$/);
    });
  }));
