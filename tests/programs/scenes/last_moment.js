// Usage: node --allow-natives-syntax last_moment.js
// Optimised code runs just before the process ends, with small integers in its frame.
const fs = require('node:fs');

const intrinsic = (name) => new Function('subject', `%${name}(subject)`);
const keep = () => {};

function inner() {
  return fs.existsSync('missing');
}

function outer(count) {
  for (let turn = 60; turn < count; turn++) {
    inner();
    keep(turn);
  }
}

[keep, fs.existsSync].forEach(intrinsic('NeverOptimizeFunction'));
[outer, inner].forEach(intrinsic('PrepareFunctionForOptimization'));
outer(80);
outer(80);
Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1500);
intrinsic('OptimizeMaglevOnNextCall')(outer);
outer(160);
