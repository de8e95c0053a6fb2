// Runs Cairn and the programs that it records, in a temporary folder.

import { type ChildProcess, execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';

const { CAIRN = 'cairn', CAIRN_SOURCE = '.' } = process.env;

export const folder = mkdtempSync(join(tmpdir(), 'cairn-viewer-'));
const options = { cwd: folder, env: { ...process.env, XDG_CONFIG_HOME: join(folder, 'config') } };
const servers: ChildProcess[] = [];

export function stopServers(): void {
  for (const server of servers.splice(0)) server.kill();
}

process.on('exit', () => {
  stopServers();
  rmSync(folder, { recursive: true });
});

export function write(name: string, text: string): string {
  const path = join(folder, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  return path;
}

export function run(program: string, ...words: string[]): string {
  return execFileSync(program, words, {
    ...options,
    encoding: 'utf8',
    stdio: 'pipe',
    maxBuffer: 1 << 30,
  });
}

export function cairn(...words: string[]): string {
  return run(CAIRN, ...words);
}

export function cairnJson(...words: string[]): unknown {
  return JSON.parse(cairn(...words, '--json'));
}

/** Runs a line as a user would who pasted it into a shell. */
export function inShell(line: string): string {
  return run('sh', '-c', `cairn() { "$0" "$@"; }; ${line}`, CAIRN);
}

export function sourcePath(name: string): string {
  return join(CAIRN_SOURCE, name);
}

/** Why a test must be skipped, or false. */
export function lacks(tool: string): string | false {
  return spawnSync('sh', ['-c', 'command -v "$0"', tool]).status !== 0 && `needs ${tool}`;
}

export function failureOf(...words: string[]): { status: number | null; stderr: string } {
  return spawnSync(CAIRN, words, { ...options, encoding: 'utf8', timeout: 120_000 });
}

/** Builds a copy of tests/programs/NAME.c as ./NAME. */
export function compile(name: string): void {
  for (const file of [`${name}.c`, 'common.h']) {
    copyFileSync(join(CAIRN_SOURCE, 'tests/programs', file), join(folder, file));
  }
  run('cc', '-O2', '-g', '-pthread', `-I${CAIRN_SOURCE}/include`, '-o', name, `${name}.c`);
}

/** Ends the process as a skipped test, if this user may not record with these flags. */
export function needRecording(...flags: string[]): void {
  const { status, stderr } = failureOf('record', '-o', 'trial.cairn', ...flags, '--', 'true');
  if (status === 0) return;
  if (!/permi|privilege|paranoid|root/i.test(stderr)) throw new Error(stderr);
  console.log(`Skipped: needs the right to record; ${stderr}`);
  process.exit(77);
}

/** Starts `cairn view`, and returns the URL that it prints. */
export function serve(...words: string[]): Promise<string> {
  return serveWith({}, '--no-open', ...words);
}

export async function serveWith(variables: NodeJS.ProcessEnv, ...words: string[]): Promise<string> {
  const server = spawn(CAIRN, ['view', ...words], {
    ...options,
    env: { ...options.env, ...variables },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  servers.push(server);
  const lines = createInterface(server.stdout);
  const [url] = (await Promise.race([once(lines, 'line'), once(lines, 'close')])) as [string?];
  if (url === undefined) throw new Error('cairn view printed no URL');
  return url;
}
