import assert from 'node:assert/strict';
import { test } from 'node:test';

import { shows, withBrowser } from './browser';
import { cairn, compile, serve } from './programs';

test('a heap investigation goes from outstanding memory to a butterfly on malloc', () =>
  withBrowser(async (visit) => {
    compile('holder');
    cairn('record', '--heap', '--', './holder');
    await visit(await serve(), async (viewer) => {
      const { page } = viewer;
      await shows(viewer.lane('Heap'), /MB/);
      await viewer.lists(/^holder \(\d+\);malloc;.*draw_page;load_texture;malloc;add_glyph;mmap$/);
      await shows(viewer.row('load_texture'), /^1\.0 MB\s+[\d.]+%\s+10\s+[\d.,]+ (.s|s)/);

      await viewer.row('mmap').click();
      await viewer.hold('ArrowRight', /;mmap;.*main;map_cache;mmap(64)?$/);

      await viewer.row('load_texture').click();
      await viewer.hold('ArrowLeft', /^holder \(\d+\)$/);
      await viewer.hold('ArrowRight', /draw_page;load_texture;malloc;/);
      await shows(viewer.cursor(), /^malloc$/);

      await viewer.cursor().click({ button: 'right' });
      await viewer.click('Callers and callees', 'menuitem');
      await viewer.lists(/^malloc;load_texture;add_glyph/, 'Callers');
      await shows(page.locator('.chip'), /Heap\s+malloc/);
      await viewer.click('Count');
      await viewer.lists(/^malloc;add_glyph;load_texture/, 'Callers');
      await shows(viewer.row('add_glyph', 'Callers'), /^12\.0 kB\s+[\d.]+%\s+500\s/);
      assert.equal(await viewer.row('use_scratch', 'Callers').count(), 0);

      await page.getByLabel('Weight').selectOption('Size');
      await viewer.lists(/^malloc;use_scratch;add_glyph;load_texture/, 'Callers');
    });
  }));
