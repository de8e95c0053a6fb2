"""Usage: one_caller.py CPU_SECONDS

Each function's name is that of its only caller, and one more part. So any false frame shows.
"""

import sys
import threading
import time

try:
    import numpy
except ImportError:
    numpy = None

MADE = """
def {0}(n):
    for _ in range(n):
        {0}_in()
def {0}_in():
    return sum(range(20))
"""


def t_calls_a_b(n):
    return n + 1


def t_calls_a(n):
    return t_calls_a_b(n) * 2


def t_calls_c(n):
    return -n


def t_calls():
    for i in range(1500):
        t_calls_a(i)
        t_calls_c(i)


def t_sorts_key_in(n):
    return -n


def t_sorts_key(n):
    return t_sorts_key_in(n)


def t_sorts_gen():
    for i in range(1000):
        yield i


def t_sorts():
    sorted(range(1000), key=t_sorts_key)
    # A generator and a function take turns at one depth of the C stack.
    list(map(t_sorts_key, t_sorts_gen()))


def t_yields_outer_inner(n):
    yield from range(n)


def t_yields_outer():
    for _ in range(100):
        yield from t_yields_outer_inner(10)


def t_yields():
    for _ in t_yields_outer():
        pass


class Pause:
    def __await__(self):
        return iter((None,))


async def t_awaits_first_second(pause):
    await pause


async def t_awaits_first(pause):
    for _ in range(300):
        await t_awaits_first_second(pause)


def t_awaits():
    coroutine = t_awaits_first(Pause())
    for _ in coroutine.__await__():
        pass


def t_builds_init(self):
    self.value = 1


def t_builds_get(self):
    return self.value


class Built:
    __init__ = t_builds_init
    got = property(t_builds_get)


def t_builds():
    for _ in range(800):
        Built().got


def t_raises_a_b():
    raise KeyError


def t_raises_a():
    t_raises_a_b()


def t_raises():
    for _ in range(200):
        try:
            t_raises_a()
        except KeyError:
            pass


def t_even(source, name):
    names = {}
    exec(source, names)
    names[name](200)
    names.clear()


def t_odd(source, name):
    names = {}
    exec(source, names)
    names[name](200)
    names.clear()


def t_numpy(values):
    numpy.exp(values, out=values)
    values.fill(0.5)


def t(end):
    values = numpy.zeros(30000) if numpy else None
    count = 0
    while time.process_time() < end:
        t_calls()
        t_sorts()
        t_yields()
        t_awaits()
        t_builds()
        t_raises()
        # These functions are dropped at once, and the next take their addresses.
        for caller in t_even, t_odd:
            count += 1
            name = f"{caller.__name__}_f{count:06}"
            caller(MADE.format(name), name)
        if numpy:
            t_numpy(values)


Pause.__await__.__code__ = Pause.__await__.__code__.replace(
    **{
        field: "t_awaits_first_second_pause"
        for field in ("co_name", "co_qualname")
        if hasattr(Pause.__await__.__code__, field)
    }
)
END = time.process_time() + float(sys.argv[1])
OTHER = threading.Thread(target=t, args=(END,), name="the other thread of two")
OTHER.start()
t(END)
OTHER.join()
