import { test } from 'node:test';

import { shows, withBrowser } from './browser';
import { cairn, needRecording, serve, write } from './programs';

needRecording('--capture', 'kernel');

const script = `def count():
    total = 0
    for number in range(5_000_000):
        total += number  # The hot line
count()
`;

test("Python's frames can be chosen, and lead to their source", () =>
  withBrowser(async (visit) => {
    cairn('record', '--', '/usr/bin/python3', write('counter.py', script));
    await visit(await serve('--focus', 'count'), async (viewer) => {
      const { page } = viewer;
      const frames = page.getByRole('combobox', { name: 'Frames' });
      await viewer.lists(/;_start;.*;<module>;count/);
      await frames.selectOption('native');
      await viewer.lists(/;PyEval_EvalCode;_PyEval_EvalFrameDefault/);
      await frames.selectOption('runtime');
      await viewer.lists(/^python3 \(\d+\);<module>;count$/);
      await shows(viewer.row('count'), /python/);
      await viewer.row('count').click({ button: 'right' });
      await viewer.click('Source', 'menuitem');
      await shows(page.locator('main'), /The hot line/);
      write('counter.py', `\n${script}`);
      await page.reload();
      await shows(page.locator('main'), /It was written since the recording began/);
    });
  }));
