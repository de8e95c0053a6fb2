// Spends CPU time in functions that the engine compiles.
function hotLoop(seed) {
  for (let i = 0; i < 20000; i++) seed = (seed * 31 + i) % 1000003;
  return seed;
}

// An emulator compiles too little in the usual time.
const microseconds = 300000 * (process.env.CAIRN_TEST_SLOWDOWN ?? 1) ** 2;
const start = process.cpuUsage();
for (let seed = 1; process.cpuUsage(start).user < microseconds; ) seed = hotLoop(seed);
