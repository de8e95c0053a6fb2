/**
 * A Firefox profile with one sample in each of the functions f0, f1…, which lie in these files.
 * They are 1 ms apart, and a marker named Reflow lasts from 4 to 6 ms.
 */
export function profileNaming(files: string[]): string {
  const each = <T>(value: (index: number) => T) => files.map((_, index) => value(index));
  const table = (columns: object) => ({ length: files.length, ...columns });
  const thread = {
    name: 'main',
    pid: '1',
    tid: 1,
    stringArray: [...each((i) => `f${i}`), ...files, 'Reflow'],
    markers: { length: 1, name: [2 * files.length], phase: [1], startTime: [4], endTime: [6] },
    samples: table({ stack: each((i) => i), time: each((i) => i) }),
    stackTable: table({ frame: each((i) => i), prefix: each(() => null) }),
    frameTable: table({ func: each((i) => i), line: each(() => 1), address: each(() => -1) }),
    funcTable: table({
      name: each((i) => i),
      fileName: each((i) => files.length + i),
      isJS: each(() => true),
    }),
  };
  const meta = { interval: 1, version: 27, preprocessedProfileVersion: 47 };
  return JSON.stringify({ meta, libs: [], threads: [thread] });
}

/** A Firefox profile of one thread. Each sample is a time in milliseconds, and a function under main. */
export function profileOfSamples(
  samples: [time: number, name: string][],
  threadName = 'app',
): string {
  const names = ['main', ...new Set(samples.map(([, name]) => name))];
  const each = <T>(value: (index: number) => T) => names.map((_, index) => value(index));
  const table = (columns: object) => ({ length: names.length, ...columns });
  const thread = {
    name: threadName,
    processName: 'app',
    pid: '7',
    tid: 1234567,
    stringArray: names,
    samples: {
      length: samples.length,
      stack: samples.map(([, name]) => names.indexOf(name)),
      time: samples.map(([time]) => time),
    },
    stackTable: table({ frame: each((i) => i), prefix: each((i) => (i === 0 ? null : 0)) }),
    frameTable: table({ func: each((i) => i), address: each(() => -1) }),
    funcTable: table({ name: each((i) => i), isJS: each(() => false) }),
  };
  const meta = { interval: 1, version: 27, preprocessedProfileVersion: 47 };
  return JSON.stringify({ meta, libs: [], threads: [thread] });
}

/** Samples of one function, a millisecond apart. */
export function burst(start: number, length: number, name: string): [number, string][] {
  return Array.from({ length }, (_, index) => [start + index, name]);
}
