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
