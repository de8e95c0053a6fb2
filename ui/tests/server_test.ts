import assert from 'node:assert/strict';
import { readFileSync, symlinkSync } from 'node:fs';
import { type OutgoingHttpHeaders, request } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';

import { profileNaming } from './made_profile';
import { failureOf, folder, serve, stopServers, write } from './programs';

const stacks = write('stacks.folded', 'app;main;work 3\n');

/** With a body it posts. The path is sent as it is. */
function send(
  url: URL,
  path: string,
  body?: string,
  headers: OutgoingHttpHeaders = {},
): Promise<string> {
  const method = body === undefined ? 'GET' : 'POST';
  return new Promise((resolve, reject) => {
    request(url, { path, method, headers, agent: false }, (response) => {
      resolve(text(response).then((answer) => `${response.statusCode ?? 0} ${answer}`));
    })
      .on('error', reject)
      .end(body);
  });
}

test('the server', async (suite) => {
  const url = new URL(await serve(stacks));
  const root = url.pathname;

  await suite.test('listens on loopback only, and does not share its port', () => {
    const port = Number(url.port).toString(16).toUpperCase().padStart(4, '0');
    const sockets = readFileSync('/proc/net/tcp', 'utf8');
    assert.match(sockets, new RegExp(` 0100007F:${port} 00000000:0000 0A `));
    const { status, stderr } = failureOf('view', stacks, '--no-open', '--port', url.port);
    assert.equal(status, 1);
    assert.match(stderr, /already in use; choose another --port/);
  });

  await suite.test('needs its token, which differs between runs', async () => {
    const other = new URL(await serve(stacks)).pathname;
    assert.match(await send(url, root), /^200 <!doctype html>/);
    assert.match(await send(url, `${root}api/summary`, '{}'), /^200 .*"stacks":3/);
    for (const wrong of ['/', other, `${root.slice(0, -2)}/`]) {
      assert.match(await send(url, wrong), /^403 .*token/);
      assert.match(await send(url, `${wrong}api/summary`, '{}'), /^403 .*token/);
    }
  });

  await suite.test('checks Host and Origin', async () => {
    assert.match(await send(url, root, undefined, { Host: 'localhost:9' }), /^200/);
    for (const Host of ['other.invalid', `localhost.other.invalid:${url.port}`]) {
      assert.match(await send(url, root, undefined, { Host }), /^403/);
    }
    assert.match(
      await send(url, `${root}api/info`, '{}', { Origin: 'http://other.invalid' }),
      /^403/,
    );
  });

  await suite.test('serves no file that a request names', async () => {
    for (const path of ['stacks.folded', '../stacks.folded', stacks, '%2e%2e/stacks.folded']) {
      assert.match(await send(url, root + path), /^404/);
    }
  });

  await suite.test('refuses bad queries in words', async () => {
    const refusals = [
      ['table', 'nonsense', /not a JSON object/],
      ['table', `{"by":${'['.repeat(100_000)}${']'.repeat(100_000)}}`, /nested too deeply/],
      ['table', '{"by":["nothing"]}', /no column 'nothing'/],
      ['table', '{"by":["stack"],"from":-1}', /'from' must be a whole number/],
      ['table', '{"by":["stack"],"from":2,"to":1}', /ends before it starts/],
      ['tasks', '{"pixels":1000000000}', /'pixels' must be a whole number/],
      ['flame', '{"event":"Heap"}', /no event 'Heap'/],
      ['nothing', '{}', /no query 'nothing'/],
    ] as const;
    for (const [name, body, reason] of refusals) {
      const answer = await send(url, `${root}api/${name}`, body, {
        'Content-Type': 'application/json',
      });
      assert.match(answer, /^400/);
      assert.match(answer, reason);
    }
  });

  await suite.test('shows source only from the folders that were allowed', async () => {
    const secret = write('outside/secret.c', 'withheld');
    const allowed = [write('project/src/a.c', 'shown'), '/built/elsewhere/src/a.c', 'src/a.c'];
    const link = join(folder, 'project/link.c');
    symlinkSync(secret, link);
    const hidden = write('project/.private/b.c', 'withheld');
    const sibling = write('project-2/c.c', 'withheld');
    const files = [...allowed, secret, link, '../outside/secret.c', hidden, sibling];
    const other = new URL(
      await serve(write('named.json', profileNaming(files)), '--source', 'project'),
    );
    for (const [index, file] of files.entries()) {
      const answer = await send(other, `${other.pathname}api/source`, `{"name":"f${index}"}`);
      assert.ok(answer.includes(`"path":"${file}"`), answer);
      assert.ok(answer.includes(allowed.includes(file) ? '"text":"shown"' : '"text":""'), answer);
    }
  });

  stopServers();
});
