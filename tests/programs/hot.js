// Spends CPU time in functions that the engine compiles.
function hotLoop(seed) {
  for (let i = 0; i < 20000; i++) seed = (seed * 31 + i) % 1000003;
  return seed;
}

const start = process.cpuUsage();
for (let seed = 1; process.cpuUsage(start).user < 300000; ) seed = hotLoop(seed);
