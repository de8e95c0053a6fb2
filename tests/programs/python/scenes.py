"""Usage: scenes.py SCENE. Most scenes call getppid where their stack matters."""

import ctypes
import faulthandler
import mmap
import os
import signal
import subprocess
import sys
import threading
import time


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(2000):
            pass


def deep():
    def straight(depth):
        return straight(depth - 1) if depth else os.getppid()

    def through_c(depth):
        return next(map(through_c, [depth - 1])) if depth else os.getppid()

    sys.setrecursionlimit(50000)
    straight(1000)
    through_c(300)


def too_deep():
    def straight(depth):
        return straight(depth - 1) if depth else os.getppid()

    sys.setrecursionlimit(50000)
    straight(8000)


def callback():
    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    def compare(first, second):
        spin(0.002)
        return 0

    ctypes.CDLL(None).qsort((ctypes.c_int * 50)(), 50, 4, compare)


def released():
    import zlib

    def squeeze():
        for _ in range(5):
            zlib.compress(data)

    data = os.urandom(2 << 20)
    threads = [threading.Thread(target=squeeze, name=f"squeezer with a long name {i}") for i in (1, 2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def gil():
    def hog():
        # One call of C, during which the GIL is not let go.
        sum(range(20_000_000))

    def starve():
        while not done:
            time.sleep(0.001)

    done = False
    thread = threading.Thread(target=starve, name="starved")
    thread.start()
    time.sleep(0.01)
    hog()
    done = True
    thread.join()


def tasks():
    import asyncio

    async def leaf():
        await asyncio.sleep(0)
        os.getppid()

    async def middle():
        await asyncio.gather(asyncio.create_task(leaf(), name="left"), asyncio.create_task(leaf()))

    async def wait_for(task):
        await task

    async def main():
        await asyncio.create_task(middle(), name="middle")
        shared = asyncio.create_task(late(), name="shared")
        await asyncio.gather(*(asyncio.create_task(wait_for(shared), name=name) for name in "ab"))

    async def late():
        await asyncio.sleep(0.01)
        os.getppid()

    asyncio.run(main())


def subinterpreter():
    script = "import os\ndef inside(): os.getppid()\ninside()"
    try:
        import _interpreters as interpreters
    except ImportError:
        import _xxsubinterpreters as interpreters
    interpreter = interpreters.create()
    interpreters.run_string(interpreter, script)
    interpreters.destroy(interpreter)


def hot():
    def step(n):
        return n * 3 + 1

    def loop():
        total = 0
        for i in range(200_000):
            total += step(i)

    end = time.process_time() + 0.4
    while time.process_time() < end:
        loop()


def forks():
    """Children make different functions at the same addresses, and end at once."""
    for number in range(20):
        if os.fork() == 0:
            names = {"os": os}
            exec(f"def child_{number:02}(): os.getppid(); os._exit(0)", names)
            names[f"child_{number:02}"]()
        os.wait()


def greenlets():
    import greenlet

    def inner(n):
        return os.getppid()

    def started():
        sorted([1], key=inner)

    greenlet.greenlet(started).switch()


def deadlock():
    def take_first():
        first.acquire()

    def take_second():
        second.acquire()

    first, second = threading.Lock(), threading.Lock()
    first.acquire()
    second.acquire()
    threading.Thread(target=take_first, name="stuck").start()
    time.sleep(0.05)
    print("waiting", flush=True)
    take_second()


def exclusive():
    """Fails if the GIL is let go inside malloc."""
    keeping, releasing = ctypes.PyDLL(sys.argv[2]), ctypes.CDLL(sys.argv[2])

    def repeat():
        while time.time() < end:
            keeping.with_gil()

    end = time.time() + 1.5
    threads = [threading.Thread(target=target) for target in [repeat] * 2 + [releasing.without_gil] * 2]
    for thread in threads:
        thread.start()
    threads[0].join()
    threads[1].join()
    ctypes.c_int.in_dll(keeping, "done").value = 1
    sys.exit(ctypes.c_int.in_dll(keeping, "overlaps").value != 0)


def hang():
    """The GIL's holder sleeps in C. Threads that are older and younger than it wait."""

    def want():
        while True:
            time.sleep(0.001)

    def hold():
        time.sleep(0.05)
        # Calls through a PyDLL keep the GIL.
        library = ctypes.PyDLL(None)
        library.write(1, b"waiting\n", 8)
        library.sleep(100)

    for function in want, hold, want:
        threading.Thread(target=function, name=function.__name__).start()


def allocates():
    def large():
        return [bytearray(100_000) for _ in range(30)]

    def made(number):
        names = {}
        exec(f"def made_{number:02}(size): return bytearray(size)", names)
        return names.pop(f"made_{number:02}")(50_000 + number)

    def renamed():
        """Nothing but the names of these functions differs, down to their addresses."""
        code = (lambda size: bytearray(size)).__code__
        fields = [field for field in ("co_name", "co_qualname") if hasattr(code, field)]
        for number in range(20, 40):
            names = dict.fromkeys(fields, f"made_{number}")
            type(made)(code.replace(**names), globals())(50_000 + number)

    def small():
        kept = []
        for i in range(5000):
            kept.append(float(i))
            kept.append(str(i))
        return kept

    renamed()
    ctypes.CDLL(None).malloc(4_242_424)
    KEPT.extend([large(), small()] + [made(number) for number in range(20)])
    os._exit(0)


def damage(kind, is_sound=False):
    """Spoils the link from this function's frame to its caller's, while C code runs.
    With is_sound, it leads to a true copy of that frame until the memory goes."""

    def own_record(frame):
        words = (ctypes.c_uint64 * 8).from_address(id(frame))
        # From 3.11, a frame object only points at the interpreter's record.
        return words[object.__basicsize__ // 8 + 1] if sys.version_info >= (3, 11) else id(frame)

    record = own_record(sys._getframe())
    words = (ctypes.c_uint64 * 10).from_address(record)
    link = list(words).index(own_record(sys._getframe(1)))
    library = ctypes.PyDLL(None)
    getppid, malloc, true = library.getppid, library.malloc, words[link]
    junk = ctypes.create_string_buffer(b"\x41" * 999)
    page = mmap.mmap(-1, 4096)
    page.write(junk.raw)
    gone = ctypes.addressof(ctypes.c_char.from_buffer(page))
    malloc.restype, free, mprotect = ctypes.c_void_p, library.free, library.mprotect
    block = malloc(64 << 20)
    links = {"cycle": record, "wild": 0x7F0DEAD000, "junk": ctypes.addressof(junk), "freed": block}
    target = links.get(kind, gone)
    if is_sound:
        ctypes.memmove(target, true, 160)
    words[link] = target
    malloc(1)
    if kind == "gone":
        page.close()
    if kind == "freed":
        free(ctypes.c_void_p(block))
    if kind == "shut":
        mprotect(ctypes.c_void_p(gone), 4096, 0)
    getppid()
    malloc(123456)
    words[link] = true


def damaged():
    for kind in "cycle", "wild", "junk", "gone", "freed":
        damage(kind)
    for kind in "gone", "freed", "shut":
        damage(kind, is_sound=True)
    faulthandler.enable()
    damage("freed", is_sound=True)
    signal.signal(signal.SIGSEGV, signal.SIG_IGN)
    damage("freed", is_sound=True)
    signal.signal(signal.SIGSEGV, signal.SIG_DFL)
    assert ctypes.PyDLL(None).sigset(signal.SIGSEGV, None) == signal.SIG_DFL
    ctypes.PyDLL(None).sighold(signal.SIGSEGV)
    damage("freed", is_sound=True)
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    damage("wild")
    damage("freed")
    for kind in "freed", "shut":
        damage(kind, is_sound=True)
    assert signal.SIGSEGV in signal.pthread_sigmask(signal.SIG_BLOCK, [])


def crashes():
    assert signal.getsignal(signal.SIGSEGV) == signal.SIG_DFL
    subprocess.run(["true"], check=True)
    ctypes.string_at(8)


def huge():
    def named():
        os.getppid()

    fields = [field for field in ("co_name", "co_qualname", "co_filename") if hasattr(named.__code__, field)]
    named.__code__ = named.__code__.replace(**dict.fromkeys(fields, "x" * 50_000_000))
    named()


def watching():
    import _thread

    def watch(thread):
        os.getppid()
        watched.set()

    watched = threading.Event()
    thread = threading.Thread(target=watched.wait, name="watched")
    thread.start()
    _thread.start_new_thread(watch, (thread,))
    thread.join()


def thrown():
    def inner():
        try:
            yield
        except KeyError:
            os.getppid()
            yield

    def outer():
        yield from inner()

    generator = outer()
    next(generator)
    generator.throw(KeyError)


def succession():
    import _thread

    def tick():
        for _ in range(10):
            asked.acquire()
            answered.release()

    def hog():
        asked.release()
        sum(range(600_000))

    def innocent():
        time.sleep(0.01)

    # The ticker wants the GIL only when a hog asks it to.
    asked, answered = threading.Lock(), threading.Lock()
    asked.acquire()
    answered.acquire()
    threading.Thread(target=tick, name="ticker").start()
    # Each thread's state is likely to take the place of the last one's.
    for _ in range(10):
        _thread.start_new_thread(hog, ())
        answered.acquire()
        time.sleep(0.02)
        _thread.start_new_thread(innocent, ())
        time.sleep(0.03)


def reborn():
    for number in range(5):
        with open("/proc/sys/kernel/ns_last_pid", "w") as last:
            last.write("499")
        if os.fork() == 0:
            exec(f"def job_{number}(): os.getppid()\njob_{number}()")
            os._exit(0)
        os.wait()


KEPT = []
globals()[sys.argv[1]]()
