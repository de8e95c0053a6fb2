// Usage: scenes.js SCENE COUNT
const fs = require('node:fs');
const { Worker, isMainThread, workerData } = require('node:worker_threads');

const traces = [];
Error.stackTraceLimit = Infinity;

// V8 shows a builtin even where it has inlined that, so builtins are left out.
function trace(_, sites) {
  return sites
    .filter((site) => site.getLineNumber() && !site.isAsync())
    .map((site) => `${(!site.isEval() && site.getFunctionName()) || '<anonymous>'}:${site.getLineNumber()}`)
    .reverse()
    .join(';');
}

// With an empty cache, the recorder takes a while over V8's builtins, and reads each function after its event.
function pause(milliseconds) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
}

function mark() {
  // prettier-ignore
  return traces.push(new Error().stack) + process.ppid;
}

function descend(depth) {
  if (depth === 0) return mark();
  return descend(depth - 1) + 1;
}

function* produce() {
  yield mark();
}

const inlined = (item) => mark() + item;

class Shop {
  constructor(turn) {
    if (turn % 10 === 0) mark();
  }

  get stock() {
    return mark();
  }

  checkout(turn) {
    const kind = turn % 10;
    if (kind === 1) [1].forEach((item) => inlined(item));
    if (kind === 2) [2, 1].sort(() => mark());
    if (kind === 3) produce().next();
    if (kind === 4) JSON.stringify({ toJSON: () => descend(2) });
    if (kind === 5) 'a'.replace(/a/, () => mark());
    if (kind === 6) return this.stock;
    if (kind === 7) new Function('call', 'return call(1)')(descend);
    // The types change now and then, so optimised code is thrown away.
    if (kind === 8) inlined(turn % 3000 === 2998 ? 'text' : turn);
    if (kind === 9) descend(turn % 500 === 9 ? 1000 : turn % 7);
    return 0;
  }
}

async function oracle(count) {
  Error.prepareStackTrace = trace;
  for (let turn = 0; turn < count; turn++) {
    new Shop(turn).checkout(turn);
    if (turn % 100 !== 99) continue;
    pause(turn < 100 ? 1500 : 10);
    await new Promise(setImmediate);
  }
  pause(300);
  fs.writeFileSync('traces.txt', traces.join('\n'));
}

let sum = 0;

function stir(count) {
  for (; count > 0; count--) sum = (sum * 31 + count) % 1000003;
}

function heavy(part) {
  stir(3 * part);
}

function light(part) {
  stir(part);
}

function split(milliseconds) {
  fs.writeSync(1, 'waiting\n');
  let part = 1;
  for (const finish = Date.now() + milliseconds; Date.now() < finish; ) {
    // Rounds of one length could keep step with the sampling clock.
    part = (part * 75) % 20011;
    heavy(part);
    light(part);
  }
}

const a2 = (x) => Math.floor(x / 7) % 13 + String(x / 3).length;
const a1 = (x) => [x].map(a2)[0];
const b2 = (x) => `${x}`.length;
const b1 = (x) => b2(x) + b2(x + 1);

function callers(milliseconds) {
  const finish = Date.now() + milliseconds;
  for (let turn = 1; Date.now() < finish; turn++) {
    for (let x = 0; x < 5000; x++) sum += a1(x) + b1(x);
    const source = `function inner${turn}() { stir(50000); }
                    function outer${turn}() { inner${turn}(); } outer${turn}();`;
    new Function('stir', source)(stir);
    if (turn % 100 === 0) globalThis.gc?.();
  }
}

function workers(milliseconds) {
  for (const scene of ['split', 'callers']) {
    new Worker(__filename, { workerData: [scene, milliseconds] });
  }
}

// The module exports run(), which calls its import.
function assembly(milliseconds) {
  const bytes = Buffer.from(
    '0061736d01000000' + '010401600000' + '020701016501660000' + '03020100' + '0707010372756e0001' + '0a0601040010000b',
    'hex',
  );
  const { run } = new WebAssembly.Instance(new WebAssembly.Module(bytes), { e: { f: () => stir(200) } }).exports;
  for (const finish = Date.now() + milliseconds; Date.now() < finish; ) run();
}

function sleeps(milliseconds) {
  fs.writeSync(1, 'waiting\n');
  pause(milliseconds);
}

function large() {
  return Buffer.alloc(4242424);
}

function allocates() {
  globalThis.kept = large();
}

const [scene, count] = isMainThread ? process.argv.slice(2) : workerData;
({ oracle, split, callers, workers, assembly, sleeps, allocates })[scene](Number(count));
