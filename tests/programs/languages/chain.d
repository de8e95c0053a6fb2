module chain;

import core.stdc.time : clock, CLOCKS_PER_SEC;

__gshared long total;

void burn() {
  while (clock() < CLOCKS_PER_SEC / 5) {
    foreach (turn; 0 .. 1_000_000) total += turn;
  }
}

void outer(T)(T unused) { burn(); }

void main() { outer(1); }
