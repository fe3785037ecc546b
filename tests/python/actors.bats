#!/usr/bin/env bats
# Objects that live in a worker.

load helpers

COUNTER='
class Counter:
    def __init__(self, start):
        self.value = int(start)
    def add(self, n):
        print("adding", n)
        self.value += n
        return self.value
    def pid(self):
        return os.getpid()
    def sleep(self):
        write("asleep", 1)
        time.sleep(999)
    async def get(self):
        return self.value
'

# Runs the code on stdin, with the class above.
with_counter() {
    python <<<"$COUNTER$(cat)"
}

@test "an actor keeps its state through exceptions, and takes calls in order" {
    with_counter <<'EOF'
with cgsched.Executor() as pool:
    counter = pool.actor(Counter, start=pool.submit(int, pool.put("10")))
    first = counter.add(5)
    equal((first.result(), first.stdout(), first.record()["name"]), (15, b"adding 5\n", "Counter.add"))
    error = counter.add("x").exception()
    assert isinstance(error, TypeError) and "self.value += n" in str(error.__cause__)
    equal([f.result() for f in [counter.add(1) for _ in range(300)]], list(range(16, 316)))
    equal(counter.get().result(), 315)
    with raises(AttributeError):
        counter.subtract

    # A call that waits for an input holds up the later ones, even if one of those fails early.
    items, gate, bad = pool.actor(list), pool.submit(written, "go"), pool.submit(int, "x")
    items.append(gate), items.append(2)
    assert isinstance(items.append(bad).exception(), ValueError)
    items.append(3)
    copy = items.copy()
    equal(pool.submit(int).result(), 0)
    write("go", "one")
    equal(copy.result(), ["one", 2, 3])

    # So it does if all but the second of very many waiting calls end early.
    items, doomed, gate = pool.actor(list), pool.submit(lambda: int(written("doom"))), pool.submit(written, "on")
    early = [items.append(doomed)]
    items.append(gate)
    early += [items.append(doomed) for _ in range(70)]
    items.append("last").id
    write("doom", "x")
    concurrent.futures.wait(early)
    write("on", "first")
    equal(items.copy().result(), ["first", "last"])

    equal(sorted(pool.map(lambda actor: actor.add(1).result(), [counter] * 4)), [316, 317, 318, 319])
    class Driver:
        def __init__(self):
            self.pool = cgsched.Executor(max_workers=1)
        def worker(self):
            return self.pool.submit(os.getpid).result()
    driver = pool.actor(Driver)
    equal(driver.worker().result(), driver.worker().result())

    # An argument brings the caller's copy of the actor's class, which must not replace its state.
    class Tally:
        total = 0
        def add(self, _):
            Tally.total += 1
            return Tally.total
    tally = pool.actor(Tally)
    equal([tally.add(each).result() for each in (None, Tally(), pool.put(Tally()))], [1, 2, 3])

    broken = pool.actor(Counter, "x")
    for _ in range(2):
        contains(broken.add(1).exception().__cause__, "in __init__")
EOF
}

@test "an actor never loses its state unnoticed, and comes back only with restarts" {
    with_counter <<'EOF'
with cgsched.Executor() as pool:
    counter = pool.actor(Counter, 0)
    counter.add(1)
    sleeping, behind = counter.sleep(), counter.add(1)
    written("asleep")
    assert sleeping.cancel()
    for future in (behind, counter.add(1)):
        assert isinstance(future.exception(), cgsched.Error), future
        contains(future.exception(), "actor")

    counter = pool.options(restarts=1).actor(Counter, 100)
    counter.add(1).result()
    equal(counter.sleep.options(time="100ms")().exception().reason, "timeout")
    equal(counter.add(1).result(), 101)
    contains(pool.options(mem=512).actor(Counter, 0).sleep().exception(), "mem=512 means 512 bytes")
EOF
}

@test "a call that was queued when its actor failed to start says why" {
    python <<'EOF'
with cgsched.Executor() as pool:
    argument = pool.submit(lambda: 1 / int(written("go")))
    call = pool.actor(list, argument).copy()
    assert call.id
    write("go", 0)
    contains(call.exception(), f"it depends on task {argument.id}, which failed")
EOF
}

@test "a process's calls keep their order through any copies of a handle" {
    python <<'EOF'
class Relay:
    def hold(self, log):
        self.pool = cgsched.Executor()
        log.append(self.pool.submit(written, "second"))
    def add(self, log):
        return log.append("last").id
with cgsched.Executor() as pool:
    log, relay = pool.actor(list), pool.actor(Relay)
    returned = pool.submit(lambda: log).result()
    log.append(pool.submit(written, "first"))
    later = returned.append("later")
    assert later.id
    write("first", 1)
    later.result()
    relay.hold(log)
    relay.add(log).result()
    write("second", 2)
    until(lambda: len(log.copy().result()) == 4)
    equal(log.copy().result(), ["1", "later", "2", "last"])
EOF
}

@test "an idle worker exits as a program does, and loses nothing that it has written" {
    python <<'EOF'
import atexit, gzip, multiprocessing
class Writer:
    def __init__(self, name):
        self.file = gzip.open(name, "wt")
    def write(self, text):
        self.file.write(text)
    def handle(self, number):
        signal.signal(number, lambda *_: write(number.name, "handled"))
        return os.getpid()
class Parent:
    def __init__(self):
        self.pool, self.file = multiprocessing.get_context("fork").Pool(1), open("parent", "w")
    def write(self, text):
        self.file.write(self.pool.apply(str, [text]))
def begin():
    global log
    log = open("log", "w")
    atexit.register(lambda: log.write("end"))
with cgsched.Executor(max_workers=1, initializer=begin) as pool:
    pool.submit(lambda: log.write("call, "))
    pool.actor(Parent).write("flushed")
    kept, stopped = pool.actor(Writer, "kept"), pool.actor(Writer, "stopped")
    os.kill(kept.handle(signal.SIGUSR1).result(), signal.SIGUSR1)
    written("SIGUSR1")
    kept.handle(signal.SIGTERM), kept.write("a"), stopped.write("b").result()
    pool.stop(stopped)
    equal(gzip.decompress(pathlib.Path("stopped").read_bytes()), b"b")
equal(gzip.decompress(pathlib.Path("kept").read_bytes()), b"a")
equal([pathlib.Path(name).read_text() for name in ("log", "SIGTERM", "parent")], ["call, end", "handled", "flushed"])
EOF
}

@test "an actor holds its resources until it is stopped, or its handle is gone" {
    with_counter <<'EOF'
with cgsched.Executor() as pool:
    used = lambda: pool.client.call("Resources")["cpus"]["used"]
    plain, heavy = pool.actor(Counter, 0), pool.options(cpus=2, time="1m").actor(Counter, 0)
    pid = heavy.pid().result()
    equal((plain.add(1).result(), used()), (1, 2))
    pool.stop(heavy)
    assert is_gone(pid) and used() == 0
    contains(heavy.add(1).exception(), "the actor Counter has ended")

    for n in range(3):
        equal(pool.options(cpus=2).actor(Counter, n).add(1).result(), n + 1)
    keeper = pool.actor(list, [pool.actor(Counter, 7)])
    equal(keeper.pop().result().add(1).result(), 8)
    pid = plain.pid().result()
assert is_gone(pid)
EOF
}
