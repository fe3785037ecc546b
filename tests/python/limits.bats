#!/usr/bin/env bats
# Calls under their own limits, and what happens when they, their workers or the program end badly.

load helpers

@test "mem and time fail that call alone, and a bare number is explained" {
    python <<'EOF'
def hog(megabytes):
    held = b"x" * (megabytes << 20)
    time.sleep(999)
with cgsched.Executor() as pool:
    neighbour = pool.submit(written, "go")
    error = pool.options(mem="60M").submit(hog, 120).exception()
    equal((type(error), error.reason), (cgsched.TaskFailed, "oom"))
    assert "means" not in str(error)
    equal(pool.options(mem="60M").submit(abs, -1).result(), 1)
    equal(pool.options(time="100ms").submit(time.sleep, 999).exception().reason, "timeout")
    contains(pool.options(mem=512).submit(hog, 1).exception(), "mem=512 means 512 bytes")
    contains(pool.submit("sleep 999", mem=4).exception(), 'mem="4M"')
    contains(pool.options(time=0.1).submit(time.sleep, 999).exception(), "time=0.1 means 0.1 seconds")
    contains(pool.submit("sleep 999", time=0.1).exception(), "time=0.1 means 0.1 seconds")
    import datetime
    limits = pool.options(mem=4e8, time=datetime.timedelta(minutes=2)).submit(int).record()["limits"]
    equal((limits["memory"], limits["time"]), (400_000_000, 120))
    write("go", "alive")
    equal(neighbour.result(), "alive")
EOF
}

@test "thread pools of BLAS and OpenMP follow the call's CPUs" {
    OMP_NUM_THREADS=7 python <<'EOF'
def threads():
    import numpy, sklearn, threadpoolctl
    return {each["user_api"]: each["num_threads"] for each in threadpoolctl.threadpool_info()}
with cgsched.Executor() as pool:
    for cpus in (1, 2, 1):
        # OpenBLAS makes no more threads than the machine has cores.
        expected = {"openmp": cpus, "blas": min(cpus, len(os.sched_getaffinity(0)))}
        equal(pool.options(cpus=cpus).submit(threads).result(), expected)
    read = lambda: os.environ["OMP_NUM_THREADS"]
    equal(pool.options(cpus=0.5).submit(read).result(), "1")
    equal(pool.options(env={"OMP_NUM_THREADS": "3"}).submit(read).result(), "3")
    equal(pool.submit(lambda: pool.options(cpus=2).submit(read).result()).result(), "2")
EOF
}

@test "cancel() ends a running call's whole tree, and a queued call never runs" {
    python <<'EOF'
def spawn():
    child = subprocess.Popen(["setsid", "sleep", "999"])
    write("pids", f"{os.getpid()} {child.pid}")
    time.sleep(999)
with cgsched.Executor(cpus=2) as pool:
    running, queued = pool.submit(spawn), pool.submit(write, "ran", 1)
    dependent = pool.submit(str, running)
    pids = written("pids").split()
    assert running.running() and not queued.running()
    assert queued.cancel() and running.cancel() and running.cancelled()
    assert all(map(is_gone, pids))
    assert not concurrent.futures.wait([running, queued]).not_done
    equal(dependent.exception().reason, "dependency")
    outside = pool.submit(time.sleep, 999)
    subprocess.run(["cgsched", "cancel", str(outside.id)], check=True)
    with raises(concurrent.futures.CancelledError):
        outside.result()
    done = pool.submit(abs, -1)
    assert done.result() == 1 and not done.cancel() and not os.path.exists("ran")
EOF
}

@test "a crashed worker is replaced, retries apply, and a pure result is rebuilt" {
    python <<'EOF'
def flaky(how):
    with open(how, "a") as file:
        file.write("x")
    if os.path.getsize(how) == 3:
        return "third"
    os.kill(os.getpid(), signal.SIGKILL) if how == "crash" else 1 / 0
def make(seed):
    with open("made", "a") as file:
        file.write("x")
    return seed * 100000
def forks():
    if pid := os.fork():
        return os.waitpid(pid, 0)[1]
    return "child"

with cgsched.Executor(retry_delay=0) as pool:
    error = pool.submit(os._exit, 7).exception()
    equal((error.reason, error.exit_code), ("exit", 7))
    assert isinstance(pool.submit(os._exit, 0).exception(), cgsched.TaskFailed)
    assert isinstance(pool.options(tmp=True).submit(os._exit, 0).exception(), cgsched.TaskFailed)
    crashes_at_exit = lambda: __import__("atexit").register(os._exit, 9) and "value"
    equal(pool.options(tmp=True).submit(crashes_at_exit).exception().exit_code, 9)
    equal(pool.submit(forks).result(), 0)
    equal(list(pool.options(retries=2).map(flaky, ["crash", "raise"])), ["third"] * 2)

    pure = pool.options(pure=True).submit(make, pool.put(b"ab"))
    equal(len(pure.result()), 200000)
    equal(pool.client.call("Evict", {"ids": pure.id})["ids"], [(pure.id, pure.id)])
    equal((pool.submit(len, pure).result(), written("made")), (200000, "xx"))
EOF
}

@test "calls, actors and stored values outlast a crash of the daemon, and each call runs once" {
    python <<'EOF'
def note(n):
    with open("ran", "a") as file:
        print(n, file=file)
    return n
with cgsched.Executor() as pool:
    items, stored = pool.actor(list, [1]), pool.put(bytes(100000))
    equal(items.count(1).result(), 1)
    gates = [pool.submit(lambda n: (write(n, 1), written("go"))[1], name) for name in "ab"]
    queued = [pool.submit(note, n) for n in range(100)]
    written("a"), written("b"), queued[-1].id
    os.kill(pool.client.call("Info")["pid"], signal.SIGKILL)
    late = pool.submit(len, stored)
    write("go", "on")
    equal([f.result() for f in (*gates, late, *queued)], ["on", "on", 100000, *range(100)])
    equal(sorted(map(int, written("ran").split())), list(range(100)))
    equal(items.count(1).result(), 1)
EOF
    wait_until no_result_files
}

@test "Ctrl-C and SIGKILL leave no task, process or stored value behind" {
    cgsched start --cpus 2
    write_program <<'EOF'
def spawn(_):
    child = subprocess.Popen(["setsid", "sleep", "999"])
    write("pids", f"{os.getpid()} {child.pid}\n")
    time.sleep(999)
def work(pool):
    global held
    held = pool.actor(dict), pool.put(bytes(1 << 20))
    return [pool.options(cpus=2).submit(spawn, held[1]) for _ in range(3)]
if sys.argv[1] == "plain":
    work(cgsched.Executor())[0].result()
with cgsched.Executor() as pool:
    futures = work(pool)
    if sys.argv[1] == "result":
        futures[0].result()
EOF
    for case in INT:result INT:exit INT:plain KILL:result; do
        rm -f pids
        background env --default-signal=INT "$TEST_PYTHON" test.py "${case#*:}"
        program=$!
        wait_for_file pids
        kill -"${case%:*}" "$program"
        wait_until is_gone "$program"
        wait_until is_idle
        read -r worker child <pids
        is_gone "$worker"
        is_gone "$child"
        wait_until no_result_files
    done
}

@test "a program that ends well lets its calls finish, and a forked child has its own" {
    python -W ignore::DeprecationWarning <<'EOF'
pool = cgsched.Executor()
first = pool.submit(written, "go")
if not (pid := os.fork()):
    signal.alarm(60)
    for wait in (first.result, lambda: pool.submit(str, first)):
        with raises(RuntimeError):
            wait()
    pool.submit(write, "go", "from the child").result()
    pool.shutdown()
    sys.exit()
equal((os.waitpid(pid, 0)[1], first.result()), (0, "from the child"))

dropped = cgsched.Executor().submit(os.getpid)
until(lambda: is_gone(dropped.result()))
pool.options(begin=time.time() + 0.3).submit(write, "late", "ran")
EOF
    equal "$(<late)" ran
    wait_until is_idle
}

@test "workers end as done once they are not needed, and as cancelled if they were at work" {
    python <<'EOF'
class Nesting:
    def __init__(self):
        self.pool = cgsched.Executor()
    def call(self):
        return self.pool.submit(int).result()
with cgsched.Executor() as pool:
    kept, stopped = pool.actor(Nesting), pool.actor(list)
    concurrent.futures.wait([pool.submit(int), kept.call(), stopped.copy(), pool.actor(list).copy()])
    pool.stop(stopped)
left_open = cgsched.Executor()
left_open.submit(int)
EOF
    wait_until is_idle
    equal "$(cgsched list --all --json | jq -c 'map([.state, .exit_code]) | unique')" '[["done",0]]'

    python <<'EOF'
with raises(KeyError), cgsched.Executor() as pool:
    actor = pool.options(name="busy").actor(subprocess.Popen, ["sleep", "999"])
    for future in (actor.wait(), pool.submit(time.sleep, 999)):
        until(future.running)
    raise KeyError
EOF
    equal "$(cgsched list --json --state cancelled | jq -c 'map(.kind) | sort')" '["call","call","worker","worker"]'
}

@test "an executor goes on after cancel --all and halt, and an exception cancels calls not yet sent" {
    python <<'EOF'
import gc, threading
with raises(KeyError), cgsched.Executor() as pool:
    for command in (["cancel", "--all"], ["halt"]):
        sleeper = pool.submit(time.sleep, 999)
        until(sleeper.running)
        subprocess.run(["cgsched", *command], check=True)
        until(sleeper.cancelled)
        until(lambda: pool.submit(int).exception() is None)
    futures = [pool.submit(time.sleep, 999) for _ in range(500)]
    actor = pool.actor(list)
    raise KeyError
assert all(future.cancelled() for future in futures)

# Reading a record after the shutdown connects again, but not for ever.
sleeper.record()
del pool, sleeper, futures, actor
until(lambda: gc.collect() >= 0 and threading.active_count() == 1)
EOF
    is_idle
}

@test "a Ctrl-C at any point of a look at futures leaves no lock held" {
    python <<'EOF'
import faulthandler, itertools
def is_interrupted(action, point):
    """Raises KeyboardInterrupt at one of the points where a signal's handler can run."""
    faulthandler.dump_traceback_later(60, exit=True)  # counts anew for each point
    points = itertools.count()
    def profile(frame, event, _):
        if event in ("call", "c_return") and next(points) == point:
            raise KeyboardInterrupt
    try:
        sys.setprofile(profile)
        action()
        sys.setprofile(None)
    except KeyboardInterrupt:
        return True
def for_each_point(test):
    assert sum(1 for _ in itertools.takewhile(test, itertools.count())) > 1

with cgsched.Executor() as pool:
    ended = pool.submit(int)
    def goes_on(point):
        future = pool.submit(written, f"go{point}")
        was_interrupted = is_interrupted(future.done, point)
        write(f"go{point}", "on")
        equal(pool.submit(str, future).result(), "on")
        return was_interrupted
    for_each_point(goes_on)

def shuts_down(point):
    pool = cgsched.Executor(begin=time.time() + 999)
    futures = [ended, pool.submit(int), pool.submit(int)]
    was_interrupted = is_interrupted(lambda: concurrent.futures.wait(futures, None, "FIRST_COMPLETED"), point)
    pool.shutdown(cancel_futures=True)
    assert futures[1].cancelled() and futures[2].cancelled()
    return was_interrupted
for_each_point(shuts_down)

# The program catches it, and goes on without another look at that future.
with cgsched.Executor() as pool:
    def carries_on(look, point):
        gate = f"{look.__name__}{point}"
        future = pool.submit(written, gate)
        was_interrupted = is_interrupted(lambda: look([future]), point)
        write(gate, "on")
        equal(pool.options(after=future).submit(int).result(), 0)
        equal(concurrent.futures.wait([future]).done, {future})
        return was_interrupted
    def waits(futures):
        concurrent.futures.wait(futures, 0.001)
    def iterates(futures):
        try:
            next(concurrent.futures.as_completed(futures, 0.001))
        except concurrent.futures.TimeoutError:
            pass
    for look in waits, iterates:
        for_each_point(lambda point: carries_on(look, point))
EOF
}

@test "wait() and as_completed() see a future end once, at whichever point it does" {
    python <<'EOF'
import itertools, threading
from concurrent.futures import ALL_COMPLETED, FIRST_COMPLETED, FIRST_EXCEPTION, as_completed, wait
def ends_within(look, end, point):
    future, points, has_ended = cgsched.Future(None, 1), itertools.count(), []
    def profile(frame, event, _):
        is_unlocked = event == "call" and not future._condition._is_owned()
        if is_unlocked and not has_ended and (next(points) == point or frame.f_code is threading.Event.wait.__code__):
            has_ended.append(frame.f_code)
            end(future)
    sys.setprofile(profile)
    done = list(look([future]))
    sys.setprofile(None)
    equal(done, [future])
    return has_ended != [threading.Event.wait.__code__]

looks = [lambda futures, when=when: wait(futures, None, when).done for when in (ALL_COMPLETED, FIRST_COMPLETED, FIRST_EXCEPTION)]
for look in (*looks, as_completed):
    for end in (lambda f: f.set_result(1), lambda f: f.set_exception(KeyError()), cgsched.Future._mark_cancelled):
        assert sum(1 for _ in itertools.takewhile(lambda point: ends_within(look, end, point), itertools.count())) > 5
EOF
}

@test "max_workers holds across changes of the environment" {
    python <<'EOF'
def work():
    return written("go") + os.environ["SEED"]
with cgsched.Executor(max_workers=1, cpus=0) as pool:
    futures = []
    for seed in "123":
        os.environ["SEED"] = seed
        futures.append(pool.submit(work))
    until(futures[0].running)
    messages = [future.record().get("message") for future in futures[1:]]
    write("go", "seed ")
    equal([future.result() for future in futures], ["seed 1", "seed 2", "seed 3"])
for message in messages:
    contains(message, "--max-running")
EOF
}

@test "stored values go even if the program dies while no daemon runs" {
    run -137 python <<'EOF'
pool = cgsched.Executor()
held = pool.put(bytes(1 << 20)), pool.submit(bytes, 1 << 20)
held[1].result()
equal(len(result_files()), 2)
write("daemon", pool.client.call("Info")["pid"])
os.kill(int(written("daemon")), signal.SIGSTOP)
os.kill(os.getpid(), signal.SIGKILL)
EOF
    kill -KILL "$(<daemon)"
    wait_until is_idle
    wait_until no_result_files
}
