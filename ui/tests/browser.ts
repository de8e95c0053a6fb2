// Drives the page as a user would.

import assert from 'node:assert/strict';
import { type Browser, chromium, type Locator, type Page } from 'playwright-core';

import { inShell, stopServers } from './programs';

export function launch(): Promise<Browser> {
  return chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: ['--disable-gpu', '--disable-quic'],
  });
}

/** Repeats the check until it passes, since the page answers in its own time. */
export async function eventually(check: () => Promise<void>): Promise<void> {
  for (const deadline = Date.now() + 60_000; ; ) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await new Promise((resolve) => setTimeout(resolve, 100));
    }
  }
}

export function shows(place: Locator, text: RegExp): Promise<void> {
  return eventually(async () => assert.match((await place.allInnerTexts()).join('\n'), text));
}

export class Viewer {
  constructor(readonly page: Page) {}

  grid(name = 'Summary table'): Locator {
    return this.page.getByRole('treegrid', { name });
  }

  /** The row with exactly this name. */
  row(name: string, grid?: string): Locator {
    const label = this.page.locator('.name').getByText(name, { exact: true });
    const group = this.page.getByText(name, { exact: true }).and(this.page.locator('.name'));
    return this.grid(grid)
      .locator('.rows .row', { has: label.or(group) })
      .first();
  }

  /** Waits until the names of the rows in sight, joined by ';', match. */
  lists(names: RegExp, grid?: string): Promise<void> {
    const cells = this.grid(grid).locator('.rows .name');
    return eventually(async () => assert.match((await cells.allTextContents()).join(';'), names));
  }

  cursor(grid?: string): Locator {
    return this.grid(grid).locator('[aria-selected=true] .name');
  }

  lane(name: string): Locator {
    return this.page
      .getByRole('treeitem')
      .filter({ has: this.page.getByText(name, { exact: true }) });
  }

  click(
    name: string | RegExp,
    role: 'button' | 'tab' | 'menuitem' | 'checkbox' = 'button',
  ): Promise<void> {
    return this.page.getByRole(role, { name, exact: true }).first().click();
  }

  /** Waits until every query has its answer. */
  async settled(): Promise<void> {
    await this.page.evaluate(async () => {
      for (let quiet = 0; quiet < 3; quiet = document.body.dataset.busy === 'false' ? quiet + 1 : 0)
        await new Promise(requestAnimationFrame);
    });
  }

  async typeRange(from: string, to: string): Promise<void> {
    await this.page.getByLabel('From, in seconds').fill(from);
    await this.page.keyboard.press('Tab');
    await this.page.keyboard.type(to);
    await this.page.keyboard.press('Enter');
  }

  /** The command that the page gives for its view. */
  async command(): Promise<string> {
    await this.settled();
    await this.click('As a command');
    const line = await this.page.locator('.command pre').innerText();
    await this.click('As a command');
    return line;
  }

  async commandJson(): Promise<unknown> {
    return JSON.parse(inShell(`${await this.command()} --json`));
  }

  /** Waits until the row's first cells have these texts. */
  hasCells(row: Locator, texts: string[]): Promise<void> {
    const cells = row.locator('.cells > *');
    return eventually(async () =>
      assert.deepEqual((await cells.allInnerTexts()).slice(0, texts.length), texts),
    );
  }

  /** The stretches of a line of a canvas that are painted, as shares of its width. */
  async painted(
    canvas: Locator,
    y: number,
  ): Promise<{ from: number; to: number; colour: string }[]> {
    await this.settled();
    return canvas.evaluate((element: HTMLCanvasElement, line) => {
      const { width } = element;
      const pixels = element.getContext('2d')?.getImageData(0, line, width, 1).data ?? [];
      const stretches: { from: number; to: number; colour: string }[] = [];
      for (let x = 0; x < width; x++) {
        if (!pixels[4 * x + 3]) continue;
        const last = stretches.at(-1);
        const colour = String([...pixels.slice(4 * x, 4 * x + 4)]);
        if (last?.to === x / width)
          Object.assign(last, { to: (x + 1) / width }, pixels[4 * x + 3] === 255 && { colour });
        else stretches.push({ from: x / width, to: (x + 1) / width, colour });
      }
      return stretches;
    }, y);
  }

  /** Drags across the timeline, between two shares of its width. */
  async drag(from: number, to: number): Promise<void> {
    const ruler = await this.page.locator('.timeline .ruler').boundingBox();
    assert.ok(ruler);
    const { mouse } = this.page;
    await mouse.move(ruler.x + from * ruler.width, ruler.y + 10);
    await mouse.down();
    await mouse.move(ruler.x + to * ruler.width, ruler.y + 10, { steps: 3 });
    await mouse.up();
  }

  /** Holds a key down until the names of the rows match. */
  async hold(key: string, names: RegExp): Promise<void> {
    await eventually(async () => {
      await this.page.keyboard.down(key);
      assert.match((await this.grid().locator('.rows .name').allTextContents()).join(';'), names);
    });
    await this.page.keyboard.up(key);
  }
}

/** Gives tests one browser. Each fails if its page logs an error or asks another server. */
export async function withBrowser(
  tests: (
    visit: (url: string, act: (viewer: Viewer) => Promise<void>) => Promise<void>,
  ) => Promise<void>,
): Promise<void> {
  const browser = await launch();
  try {
    await tests(async (url, act) => {
      const page = await browser.newPage({
        viewport: { width: 1280, height: 1000 },
        timezoneId: 'Asia/Kolkata',
        permissions: ['clipboard-read', 'clipboard-write'],
      });
      const faults: string[] = [];
      page.setDefaultTimeout(60_000);
      page.on('pageerror', (error) => faults.push(error.message));
      page.on('console', (line) => {
        if (line.type() === 'error' && !line.text().startsWith('Failed to load'))
          faults.push(line.text());
      });
      page.on('request', (request) => {
        if (new URL(request.url()).origin !== new URL(url).origin) faults.push(request.url());
      });
      await page.goto(url);
      await act(new Viewer(page)).finally(() => page.close());
      assert.deepEqual(faults, []);
    });
  } finally {
    await browser.close();
    stopServers();
  }
}
