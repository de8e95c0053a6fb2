// The viewer with what surrounds it: sources of symbols, the desktop, and a forwarded port.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { chmodSync, readFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { type AddressInfo, connect, createServer, type Server } from 'node:net';
import { join } from 'node:path';
import { test } from 'node:test';

import { eventually, shows, type Viewer, withBrowser } from './browser';
import {
  cairn,
  compile,
  folder,
  lacks,
  needRecording,
  run,
  serve,
  serveWith,
  sourcePath,
  write,
} from './programs';

needRecording();
const stacks = write('stacks.folded', 'app;main;work 3\n');

async function listen(server: Server): Promise<number> {
  await once(server.unref().listen(0, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

async function loadSymbols(viewer: Viewer, from: string): Promise<void> {
  await viewer.click('Symbols', 'tab');
  await viewer.page.getByLabel('Folder').fill(from);
  await viewer.click('Load symbols');
  await shows(viewer.page.locator('form'), /Named \d+ more frames?/);
  await viewer.click('Hot functions', 'tab');
}

/** A Firefox profile without names, with a sample at each of the first bytes of a program's code. */
function profileOfProgram(key: string): string {
  const places = Array.from({ length: 64 }, (_, index) => index);
  const table = (columns: object) => ({ length: places.length, ...columns });
  const thread = {
    name: 'main',
    pid: '1',
    tid: 1,
    stringArray: ['0x1000', 'program.exe'],
    funcTable: { name: [0], resource: [0], isJS: [false], length: 1 },
    resourceTable: { lib: [0], name: [1], type: [1], length: 1 },
    samples: table({ stack: places, time: places }),
    stackTable: table({ frame: places, prefix: places.map(() => null) }),
    frameTable: table({
      address: places.map((place) => 0x1000 + place),
      func: places.map(() => 0),
    }),
  };
  return JSON.stringify({
    meta: { preprocessedProfileVersion: 48, interval: 1, symbolicated: false },
    libs: [
      { name: 'program.exe', path: 'C:\\program.exe', debugName: 'program.pdb', breakpadId: key },
    ],
    threads: [thread],
  });
}

test('the viewer', (suite) =>
  withBrowser(async (visit) => {
    await suite.test(
      'loads names from a PDB',
      { skip: lacks('lld-link') || lacks('llvm-readobj-19') },
      async () => {
        write('built/empty', '');
        run(
          'clang-19',
          '--target=x86_64-pc-windows-msvc',
          '-O2',
          '-g',
          '-gcodeview',
          '-c',
          sourcePath('tests/programs/windows/names.cpp'),
          '-o',
          'program.obj',
        );
        run(
          'lld-link',
          '-debug',
          '-entry:start',
          '-subsystem:console',
          '-nodefaultlib',
          '-out:built/program.exe',
          'program.obj',
        );
        const directory = run('llvm-readobj-19', '--coff-debug-directory', 'built/program.exe');
        const guid = /PDBGUID: \{(.*)\}/.exec(directory)?.[1] ?? '';
        const file = write('windows.json', profileOfProgram(`${guid.replaceAll('-', '')}1`));
        await visit(await serve(file), async (viewer) => {
          await viewer.lists(/program\.exe\+0x/);
          await loadSymbols(viewer, 'built');
          await viewer.lists(/shop::Open/, 'Hot functions');
        });
      },
    );

    await suite.test(
      'loads names from a debuginfod server, and its filters follow them',
      { skip: lacks('debuginfod-find') },
      async () => {
        compile('decoder');
        const whole = readFileSync(join(folder, 'decoder'));
        const id = /Build ID: (\w+)/.exec(run('readelf', '-n', 'decoder'))?.[1] ?? '';
        run('strip', 'decoder');
        cairn('record', '--', './decoder');
        let isUploaded = false;
        const port = await listen(
          createHttpServer((request, response) => {
            if (isUploaded && request.url === `/buildid/${id}/debuginfo`) response.end(whole);
            else response.writeHead(404).end();
          }),
        );
        write('fetched/cache_miss_s', '0');
        const variables = {
          DEBUGINFOD_URLS: `http://127.0.0.1:${port}`,
          DEBUGINFOD_CACHE_PATH: join(folder, 'fetched'),
          no_proxy: '*',
        };
        await visit(`${await serveWith(variables, '--no-open')}#tab=functions`, async (viewer) => {
          const { page } = viewer;
          await viewer.lists(/^decoder\+0x/, 'Hot functions');
          await viewer.grid('Hot functions').press('f');
          await shows(page.locator('.chip'), /decoder\+0x/);
          await viewer.settled();
          const totals = viewer.grid('Hot functions').locator('.totals .cells > *').first();
          const before = await totals.innerText();
          isUploaded = true;
          await loadSymbols(viewer, '');
          await viewer.lists(/^transform_block;/, 'Hot functions');
          await shows(page.locator('.chip'), /With\s+transform_block/);
          assert.equal(await totals.innerText(), before);
          await page.goBack();
          await page.goBack();
          await viewer.lists(/^transform_block;/, 'Hot functions');
        });
      },
    );

    await suite.test('opens the browser on a desktop', async () => {
      const opener = write('bin/xdg-open', '#!/bin/sh\necho "$1" >>opened\n');
      chmodSync(opener, 0o755);
      const desktop = {
        PATH: `${join(folder, 'bin')}:${process.env.PATH ?? ''}`,
        BROWSER: '',
        WAYLAND_DISPLAY: '',
        DISPLAY: ':9',
      };
      await serveWith({ ...desktop, DISPLAY: '' }, stacks);
      await serveWith(desktop, stacks, '--no-open');
      const url = await serveWith(desktop, stacks);
      await visit(url, (viewer) => viewer.lists(/main;work/));
      await eventually(() =>
        Promise.resolve(assert.equal(readFileSync(join(folder, 'opened'), 'utf8'), `${url}\n`)),
      );
    });

    await suite.test('works through a forwarded port with another number', async () => {
      const url = new URL(await serve(stacks));
      const own = Number(url.port);
      const forwarder = createServer((near) => {
        const far = connect(own, '127.0.0.1');
        near.pipe(far).pipe(near);
        for (const end of [near, far])
          end.unref().on('error', () => [near, far].map((each) => each.destroy()));
      });
      url.host = `localhost:${await listen(forwarder)}`;
      await visit(url.href, (viewer) => viewer.lists(/main;work/));
    });
  }));
