#!/usr/bin/env bats
# Calls to functions: how they travel, what they return and raise, and the ways to wait for them.

load helpers

@test "closures, lambdas and definitions in __main__ run as tasks in warm workers" {
    python <<'EOF'
import dataclasses, functools, threading
scale = 2
@dataclasses.dataclass
class Point:
    x: int
    def scaled(self):
        return self.x * scale
def adder(n):
    def add(m, *, twice=False):
        return (n + m) * (1 + twice)
    return add
async def later(value):
    return value

with cgsched.Executor(max_workers=1) as pool:
    assert isinstance(pool, concurrent.futures.Executor)
    futures = [pool.submit(adder(3), 4, twice=True), pool.submit(lambda: scale), pool.submit(later, 5),
               pool.submit(functools.partial(pow, 2), 5), pool.submit(Point, 7), pool.submit(Point(1).scaled),
               pool.submit(dict, fn=1, command=2, mem=3)]
    equal([f.result() for f in futures], [14, 2, 5, 32, Point(7), 2, dict(fn=1, command=2, mem=3)])
    equal([f.record()["name"] for f in futures], ["add", "<lambda>", "later", "pow", "Point", "Point.scaled", "dict"])
    # Neither a worker's copy of a class nor of a global replaces the program's.
    scale = 10
    equal((Point(1).scaled(), pool.submit(Point(1).scaled).result()), (10, 10))
    equal(pool.submit(lambda point: point.scaled(), pool.put(Point(1))).result(), 10)
    equal(pool.submit(lambda point: Point.scaled(point), futures[4]).result(), 70)
    @functools.cache
    def fibonacci(n):
        return n * scale if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
    equal(pool.submit(fibonacci, 80).result(), fibonacci(80))
    task = pool.submit(lambda: int(os.environ["CGSCHED_TASK_ID"]))
    equal(task.result(), task.id)
    pids = {pool.submit(os.getpid).result() for _ in range(20)}
    assert len(pids) == 1 and os.getpid() not in pids
    with raises(TypeError):
        pool.submit(print, threading.Lock())
    with raises(TypeError):
        pool.submit(lambda: threading.Lock()).result()
    for returned in (3, None):
        with raises(TypeError) as caught:
            pool.submit(returned)
        contains(caught.exception, "write submit(f, x)")
assert is_gone(pids.pop())
with raises(RuntimeError):
    pool.submit(int)
EOF
    contains "$(cgsched list --all)" Point.scaled
}

@test "workers have the caller's interpreter, flags, folder, environment, arguments, path and modules, as they change" {
    mkdir -p 'odd {} dir' lib
    echo 'def answer(): return 42' >lib/mine.py
    CGSCHED_DIR=../scheduler python -s <<'EOF'
def context():
    return sys.executable, sys.flags.no_user_site, os.getcwd(), os.environ.get("A"), sys.path, sys.argv
with cgsched.Executor(max_workers=1) as pool:
    os.chdir("lib")
    equal(pool.submit(context).result(), context())
    os.chdir("..")
    pool.submit(os.chdir, "/").result()
    equal(pool.submit(context).result(), context())
    sys.path.append(os.path.abspath("lib"))
    import mine
    equal(pool.submit(mine.answer).result(), 42)
    import importlib
    write("lib/mine.py", "def answer(): return 4300")
    importlib.reload(mine)
    equal(pool.submit(mine.answer).result(), 4300)
    write("lib/mine.py", "def answer(): return 440000")
    del sys.modules["mine"]
    import mine
    equal(pool.submit(mine.answer).result(), 440000)
    sys.modules["IPython.extensions.autoreload"] = type(sys)("autoreload")  # which need not reload
    write("lib/mine.py", "def answer(): return 45000000")
    os.utime("lib/mine.py", (1e9, 1e9))  # a file system's clock may be coarse
    equal(pool.submit(mine.answer).result(), 45000000)
    equal(pool.submit(os.getpid).result(), pool.submit(os.getpid).result())
    sys.argv += ["--rate", "", "\x1e\udcff"]
    equal(pool.submit(context).result(), context())
    os.environ["A"] = "{} \udcff"
    equal(pool.submit(context).result(), context())
    os.chdir("odd {} dir")
    sys.path.append(os.getcwd())
    equal(pool.submit(context).result(), context())
    equal(pool.options(tmp=True).submit(context).result(), context())
    equal(pool.options(env={"A": "b"}, cwd="/").submit(context).result()[2:4], ("/", "b"))
EOF
}

@test "a dataclass of __main__ keeps its fields, defaults and cached properties" {
    python <<'EOF'
import dataclasses, functools, typing
@dataclasses.dataclass
class Config:
    rate: float
    layers: list = dataclasses.field(default_factory=list)
    version: typing.ClassVar[int] = 1
    @functools.cached_property
    def doubled(self):
        return 2 * self.rate
def describe(config):
    required = [each.name for each in dataclasses.fields(config) if each.default is dataclasses.MISSING]
    return dataclasses.asdict(config), dataclasses.replace(config, rate=3), required, config.doubled
with cgsched.Executor() as pool:
    equal(pool.submit(describe, Config(1, [2])).result(), describe(Config(1, [2])))
EOF
}

@test "a class of __main__ keeps no attribute from an earlier call" {
    python <<'EOF'
import abc, enum
class Base(abc.ABC):
    __slots__ = ("slot",)
    debug = False
class Config(Base):
    Mode = enum.Enum("Mode", "A B")
    @classmethod
    def scaled(cls):
        if not hasattr(cls, "cached"):
            cls.cached = scale
        return cls.cached
class Reader:
    def read(self, config):
        type(config).n_reads = getattr(config, "n_reads", 0) + 1
        return config.debug, config.n_reads
with cgsched.Executor(max_workers=1) as pool:
    reader = pool.actor(Reader)
    for scale, Config.debug in enumerate([True, False], 1):
        config = Config()
        config.slot = Config.Mode.B
        for argument in (config, pool.put(config)):
            equal(pool.submit(lambda c: (c.debug, c.scaled(), c.slot), argument).result(), (Config.debug, scale, config.slot))
        # What an actor has added is its state.
        equal(reader.read(config).result(), (Config.debug, scale))
EOF
}

@test "the global random generators and os.environ are the worker's own, however they were imported" {
    python <<'EOF'
import numpy
from numpy.random import rand, seed
from os import environ
from random import Random, gauss, random
def seeded(n):
    seed(n)
    return rand()
def configure():
    environ["B"] = "initialized"
with cgsched.Executor(max_workers=1, initializer=configure) as pool:
    for draw in (random, lambda: gauss(0, 1), lambda: rand()):
        assert pool.submit(draw).result() != pool.submit(draw).result()
    equal(list(pool.map(seeded, [1, 2])), [seeded(1), seeded(2)])
    for own in (Random(1), numpy.random.RandomState(1)):
        equal(pool.submit(own.random).result(), own.random())

    equal(pool.options(env={"A": "1"}).submit(lambda: (environ.get("A"), os.getenv("B"))).result(), ("1", "initialized"))
    equal(pool.submit(lambda: environ).result()["B"], "initialized")
    actor = pool.actor(dict)
    environ["A"] = "later"
    actor.update(environ)
    equal(actor.get("A").result(), "later")
EOF
}

@test "an initializer runs once in each worker, and calls see the globals that it has set" {
    python <<'EOF'
model, count, state, scale = None, 0, {}, 1
class Config:
    path = None
class Job:
    def run(self):
        return model
def bump():
    global count
    count += 1
def setup(name, padding):
    global model, only_there
    model, only_there, state["size"], Config.path = name, "set", len(padding), "here"
    bump()
    os.chdir("/")
def work(*_):
    bump()
    return model, only_there, state, Config.path, os.getcwd(), count, scale
def fails_once():
    if not os.path.exists("tried"):
        write("tried", 1)
        raise KeyError("setup")

seen = ("m", "set", {"size": 200000}, "here", "/")
with cgsched.Executor(max_workers=1, initializer=setup, initargs=("m", bytes(200000))) as pool:
    equal(pool.submit(work).result(), (*seen, 2, 1))
    scale = 5
    equal(pool.submit(work, bytes(200000), pool.put(1)).result(), (*seen, 3, 5))
    equal(pool.submit(lambda job: job.run(), pool.put(Job())).result(), "m")
    equal(pool.options(tmp=True).submit(work).result(), (*seen, 2, 5))
    equal(pool.submit(lambda inner: inner.submit(work).result()[:2], pool).result(), seen[:2])
with cgsched.Executor(max_workers=1, initializer=fails_once) as pool:
    contains(pool.submit(int).exception().__cause__, "in fails_once")
    equal(pool.submit(int).result(), 0)
class Model:
    weights = None
    @classmethod
    def load(cls):
        cls.weights = "loaded"
with cgsched.Executor(initializer=Model.load) as pool:
    equal(pool.submit(lambda: Model.weights).result(), "loaded")
EOF
}

@test "an exception is raised as itself, with the remote traceback, and fails its task" {
    python <<'EOF'
import threading, types
class Odd(Exception):
    def __init__(self, path, *, line):
        super().__init__(f"{path}:{line} is odd")
        self.line, self.lock = line, threading.Lock()
class Doubling(ValueError):
    def __init__(self, what):
        super().__init__(f"bad {what}")
class Missing(FileNotFoundError):
    def __init__(self):
        super().__init__(2, "not here", "a.txt")
def inner(make):
    raise make()
def only_there():
    there = sys.modules["there"] = types.ModuleType("there")
    exec("class Local(Exception): pass", vars(there))
    raise there.Local("lost")

with cgsched.Executor() as pool:
    for make in (lambda: Odd("a", line=3), lambda: Doubling("x"), Missing, lambda: KeyError(1),
                 lambda: SystemExit(3), lambda: ValueError("\0\udcff" + "x" * 100000),
                 lambda: subprocess.CalledProcessError(1, "cc")):
        future = pool.submit(inner, make)
        error = future.exception()
        equal((type(error), str(error)), (type(make()), str(make())))
        assert isinstance(error.__cause__, cgsched.RemoteTraceback)
        contains(error.__cause__, "in inner\n    raise make()")
        equal(future.record()["state"], "failed")
    equal(pool.submit(inner, lambda: Odd("a", line=3)).exception().line, 3)
    contains(future.record()["message"], "CalledProcessError: Command 'cc'")
    contains(future.stderr(), "raise make()")
    class Empty(Exception):
        def __len__(self):
            return 0
    with raises(Empty):
        pool.submit(inner, Empty).result()
    # A call with a worker to itself ends in another way.
    error = pool.options(tmp=True).submit(inner, lambda: Doubling("y")).exception()
    equal((type(error), str(error)), (Doubling, "bad y"))
    error = pool.submit(only_there).exception()
    assert isinstance(error, cgsched.TaskFailed), error
    contains(error.__cause__, "there.Local: lost")
EOF
}

@test "what a call prints is in its own logs, even if it is killed" {
    python <<'EOF'
import ctypes
def speak(word):
    print(word, end=" ")
    sys.stdout.flush()
    subprocess.run(["echo", "child"])
    ctypes.CDLL(None).printf(b"from C")
    print("!", word, file=sys.stderr, end="")
def die():
    print("last words")
    os.kill(os.getpid(), signal.SIGKILL)
with cgsched.Executor(max_workers=1) as pool:
    one, quiet, two, dead = pool.submit(speak, "one"), pool.submit(int), pool.submit(speak, "two"), pool.submit(die)
equal([f.stdout() for f in (one, quiet, two, dead)], [b"one child\nfrom C", b"", b"two child\nfrom C", b"last words\n"])
equal(two.stderr(), b"! two")
EOF
}

@test "a future anywhere in the arguments is an edge, and passes on its exception" {
    python <<'EOF'
with cgsched.Executor() as pool, cgsched.Executor() as other:
    gate = pool.submit(written, "go")
    parts = [pool.submit(lambda text, n: int(text) * n, gate, n) for n in range(3)]
    command = pool.submit('printf raw >"$CGSCHED_RESULT"')
    total = other.submit(lambda a, b: (sum(a), b, parts[2]), parts, b={"k": command})
    equal(total.record()["state"], "waiting")
    write("go", 5)
    equal(total.result(), (15, {"k": b"raw"}, 10))

    chain = pool.submit(int)
    for _ in range(200):
        chain = pool.submit(lambda n: n + 1, chain)
    equal(chain.result(), 200)

    bad = pool.submit(lambda: 1 / 0)
    far = pool.submit(write, "ran", pool.submit(str, bad))
    assert isinstance(far.exception(), ZeroDivisionError) and not os.path.exists("ran")
    equal((far.record()["reason"], far.record()["cause"]), ("dependency", bad.id))
    assert isinstance(pool.submit(str, bad).exception(), ZeroDivisionError)
    equal(pool.submit(str, pool.submit("exit 3")).exception().reason, "dependency")
    equal(pool.submit(str, pool.submit('echo half >"$CGSCHED_RESULT"; exit 3')).exception().reason, "dependency")
    equal(pool.options(after=[chain, command]).submit(int).result(), 0)

    refused = pool.options(cpus=999).submit(int)
    equal(refused.exception().kind, "NeverFits")
    equal(pool.submit(str, refused).exception().kind, "NeverFits")
    assert not refused.cancel() and not refused.running()
    with raises(cgsched.Error):
        pool.options(memory="1G").submit(int).result()
    for name in ("key", "detach", "input", "initializer"):
        with raises(TypeError):
            pool.options(**{name: "1"}).submit(int)

# The same id means something else to another scheduler.
with cgsched.Executor("second") as second, cgsched.Executor() as pool:
    try:
        equal(second.submit(str, chain).result(), "200")
        equal(second.submit(str, pool.submit(abs, -3)).result(), "3")
    finally:
        second.client.call("Halt")
EOF
}

@test "large arrays are mapped without a copy, and writing to one changes no other" {
    python <<'EOF'
import numpy
def mapping_of(array):
    for line in pathlib.Path("/proc/self/maps").read_text().splitlines():
        begin, end = (int(word, 16) for word in line.split()[0].split("-"))
        if begin <= array.ctypes.data < end:
            return line
def spoil(array):
    where, total = mapping_of(array), array.sum()
    array[:] = 0
    return where, total, array.ctypes.data % 64

big = numpy.arange(1 << 20, dtype=float)
with cgsched.Executor(max_workers=1) as pool:
    stored = pool.put(big)
    for argument in (stored, stored, big, pool.submit(numpy.copy, stored), pool.put(big, durable=False)):
        where, total, offset = pool.submit(spoil, argument).result()
        contains(where, "/results/")
        equal((total, offset), (big.sum(), 0))
    assert (stored.result() == big).all()
    back = pool.submit(lambda a: a + 1, stored).result()
    contains(mapping_of(back), "/results/")

    for size in (0, 10, 5000, 100000):
        grid = numpy.arange(size * 2).reshape(size, 2)
        for array in (grid, grid.T, grid[::2], grid.astype(object), grid.astype("M8[s]")):
            copy = pool.submit(lambda a: a, array).result()
            assert copy.flags.writeable and numpy.array_equal(copy, array)
    equal(len(pool.submit(lambda a, b: a + b, bytes(20 << 20), bytearray(1 << 20)).result()), 21 << 20)
until(lambda: not result_files())
assert (back == big + 1).all()
EOF
}

@test "a large value's file goes with its handle, but not before the calls that need it" {
    python <<'EOF'
with cgsched.Executor() as pool:
    is_present = lambda id: pool.client.call("List", {"ids": id})["tasks"][0]["result"]["present"]
    stored, gate = pool.put(bytes(1 << 20)), pool.submit(written, "go")
    size = pool.submit(lambda data, _: len(data), stored, gate)
    large = pool.submit(bytes, 1 << 21)
    lasting = pool.options(temporary=False).submit(bytes, 1 << 20)
    guarded, last = pool.put(bytes(1 << 20)), pool.put(bytes(1 << 20))
    pool.client.call("Keep", {"ids": guarded.id})
    concurrent.futures.wait([large, lasting])
    stored, large = stored.id, large.id
    until(lambda: not is_present(large))
    write("go", 1)
    equal(size.result(), 1 << 20)
    until(lambda: not is_present(stored))
    assert is_present(last.id)
until(lambda: not is_present(last.id))
with raises(cgsched.Error) as caught:
    last.result()
contains(caught.exception, "temporary")
assert len(guarded.result()) == 1 << 20 and is_present(lasting.id)

# Nor before a call of another executor, though that has many others to send first.
with cgsched.Executor() as pool:
    with cgsched.Executor() as other:
        stored, later = other.put(bytes(1 << 20)), pool.options(begin=time.time() + 999)
        queued = [later.submit(int) for _ in range(500)]
        size = pool.submit(len, stored)
    equal(size.result(), 1 << 20)
    pool.shutdown(cancel_futures=True)
EOF
}

@test "map, as_completed, wait, callbacks and asyncio" {
    python <<'EOF'
import asyncio, itertools, queue
with cgsched.Executor() as pool:
    equal(list(pool.map(pow, range(500), itertools.repeat(2))), [n * n for n in range(500)])
    equal(list(pool.map(abs, range(0, -10, -1), chunksize=3)), list(range(10)))
    equal(list(itertools.islice(pool.map(abs, itertools.count(), buffersize=2), 5)), [0, 1, 2, 3, 4])
    results = pool.map(lambda n: 1 // n, [1, 0, 1])
    equal(next(results), 1)
    with raises(ZeroDivisionError):
        next(results)
    with raises(concurrent.futures.TimeoutError):
        list(pool.map(time.sleep, [999, 999, 999], timeout=0.1))

    slow, quick = pool.submit(written, "go"), pool.submit(int)
    assert next(concurrent.futures.as_completed([slow, quick])) is quick
    seen = queue.Queue()
    slow.add_done_callback(lambda f: seen.put(pool.submit(str.upper, f).record()["name"]))
    write("go", "x")
    equal(seen.get(), "str.upper")

    async def main():
        loop = asyncio.get_running_loop()
        equal(await asyncio.gather(loop.run_in_executor(pool, pow, 2, 3), pool.submit(abs, -1)), [8, 1])
        sleeper = pool.submit(time.sleep, 999)
        with raises(asyncio.TimeoutError):
            await asyncio.wait_for(sleeper, 0.1)
        await asyncio.sleep(0)
        assert sleeper.cancelled()
    asyncio.run(main())

    equal(list(pool.map(asyncio.sleep, [0] * 3, "abc", chunksize=2)), ["a", "b", "c"])

    async def leaves_task():
        async def linger():
            try:
                await asyncio.sleep(999)
            finally:
                print("cancelled")
        await asyncio.gather(linger(), asyncio.wait_for(asyncio.sleep(999), 0.01))
    future = pool.submit(leaves_task)
    equal((type(future.exception()), future.stdout()), (asyncio.TimeoutError, b"cancelled\n"))

    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        equal(list(threads.map(lambda n: pool.submit(abs, -n).result(), range(200))), list(range(200)))
EOF
}

@test "nested calls finish on one CPU, however they wait" {
    CPUS=1 python <<'EOF'
def fibonacci(n):
    if n < 2:
        return n
    with cgsched.Executor() as inner:
        return sum(inner.map(fibonacci, [n - 1, n - 2]))
def by_wait():
    return next(concurrent.futures.as_completed([pool.submit(abs, -2)])).result()
async def by_asyncio():
    return await pool.submit(abs, -3)
def parent_of_child():
    return pool.submit(int).record()["parent"]
def forgets():
    pool.submit(write, "forgotten", 1)
def fails():
    write("orphan", pool.submit(time.sleep, 999).id)
    raise KeyError

with cgsched.Executor() as pool:
    equal(pool.submit(fibonacci, 5).result(), 5)
    equal([pool.submit(by_wait).result(), pool.submit(by_asyncio).result()], [2, 3])
    equal(pool.submit(lambda: [pool.submit(abs, -4)]).result(), [4])
    parent = pool.submit(parent_of_child)
    equal(parent.result(), parent.id)
    pool.submit(forgets).result()
    assert os.path.exists("forgotten")
    assert isinstance(pool.submit(fails).exception(), KeyError)
    equal(pool.client.call("List", {"ids": written("orphan")})["tasks"][0]["state"], "cancelled")
with cgsched.Executor(max_workers=1) as pool:
    equal(pool.submit(fibonacci, 3).result(), 2)
EOF
    # The same goes for a program that is itself a task.
    equal "$(cgsched run -- "$TEST_PYTHON" -c 'import cgsched; print(cgsched.Executor().submit(abs, -7).result())')" 7
}

@test "a nested call that could never start fails, and does not hang" {
    settings '[resources]' 'licence = 1'
    python <<'EOF'
with cgsched.Executor(resource=["licence=1"]) as pool:
    error = pool.submit(lambda: pool.submit(int).result()).exception()
    equal(error.kind, "WaitStarved")
EOF
}

@test "the guide's first example prints what it says" {
    awk '/^```python/ { inside = 1; next } inside && /^```/ { exit } inside' "$SOURCE_ROOT/docs/guides/python.md" >example.py
    equal "$("$TEST_PYTHON" example.py)" $'(0.0, 0.25)\n5'
}
