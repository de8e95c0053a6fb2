"""Makes short calls 25 frames deep, and prints how many microseconds each of its rounds took."""

import time

STEP = """
def level_{0}(count):
    if count < 0:
        raise ValueError(f"level {0} cannot make {{count}} calls")
    return level_{1}(count)
"""


def add(total: int, number: int) -> int:
    return total + number % 7


def level_23(count: int) -> int:
    total = 0
    for number in range(count):
        total = add(total, number)
    return total


for level in range(23):
    exec(STEP.format(level, level + 1))
for _ in range(30):
    start = time.perf_counter()
    globals()["level_0"](250_000)
    print(round((time.perf_counter() - start) * 1e6), "us")
