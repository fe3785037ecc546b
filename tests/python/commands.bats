#!/usr/bin/env bats
# Commands from Python.

load helpers

@test "a future outlasts a pre-emption, and takes a queue and a warning signal" {
    settings '[queue.spare]' 'priority = -1'
    python <<'EOF'
with cgsched.Executor(cpus=2) as executor:
    victim = executor.submit('''[ ! -e saved ] || exec cp saved "$CGSCHED_RESULT"
        trap "echo state >saved; exit 0" USR1; echo >began; sleep 999 & wait''',
        queue="spare", preemptible=True, signal="USR1@1h", linger=0)
    written("began")
    until(victim.running)
    executor.submit("true").result()
    assert victim.result() == b"state\n" and victim.record()["history"][0]["reason"] == "preempted"
EOF
}

@test "commands run as given, with results, logs, limits and inputs" {
    long=$(printf 'long%.0s' {1..40})
    export CGSCHED_DIR=$BATS_TEST_TMPDIR/$long
    python <<'EOF'
with cgsched.Executor(group="mine") as executor:
    words = executor.submit(["printf", "%s|", "a b", "", b"\xff", pathlib.Path("x")])
    large = executor.submit('head -c 3000000 /dev/zero >"$CGSCHED_RESULT"; echo "$A" >&2',
                            env={"A": "1 2"}, cpus=0.5, mem="100M", time=60, retry_delay="1s")
    size = executor.submit('wc -c <"$CGSCHED_INPUT_0" >"$CGSCHED_RESULT"', input=large, after=[words])
    assert size.result() == b"3000000\n" and large.result() == bytes(3000000)
    many = executor.map(f'echo {n} >"$CGSCHED_RESULT"' for n in range(200))
    assert [int(result) for result in many] == list(range(200))
assert words.result() == b"" and words.stdout() == b"a b||\xff|x|" and large.stderr() == b"1 2\n"
record = large.record()
assert (record["group"], record["limits"]["cpus"], record["limits"]["time"]) == ("mine", 0.5, 60)
with raises(RuntimeError):
    executor.submit("true")
EOF
}

@test "failures and refusals are exceptions" {
    python <<'EOF'
with cgsched.Executor() as executor:
    failure = executor.submit("exit 3").exception()
    assert isinstance(failure, cgsched.TaskFailed)
    assert (failure.reason, failure.exit_code) == ("exit", 3)
    for options, kind in [({"cpus": 999}, "NeverFits"), ({"memory": "1G"}, "InvalidArgument")]:
        with raises(cgsched.Error) as caught:
            executor.submit("true", **options)
        assert caught.exception.kind == kind
    with raises(ValueError):
        executor.submit(["echo", "a\0b"])
    with raises(concurrent.futures.TimeoutError):
        list(executor.map(["sleep 999"], timeout=0.1))
EOF
}

@test "cancel() ends a running task, and works with wait() and callbacks" {
    python <<'EOF'
with cgsched.Executor() as executor:
    stays = executor.submit("setsid sleep 999 & echo $! >pid; wait")
    quick = executor.submit("echo hello")
    logs = []
    quick.add_done_callback(lambda future: logs.append(future.stdout()))
    assert next(concurrent.futures.as_completed([stays, quick])) is quick
    written("pid")
    until(stays.running)
    assert not quick.cancel()
    assert stays.cancel() and stays.cancelled() and stays.record()["state"] == "cancelled"
    assert not concurrent.futures.wait([stays, quick]).not_done
    with raises(concurrent.futures.CancelledError):
        stays.result()
assert logs == [b"hello\n"]
EOF
    is_gone "$(<pid)"
}

@test "futures outlast a crash and a stop of the daemon" {
    python <<'EOF'
with cgsched.Executor() as executor:
    future = executor.submit('until [ -e go ]; do sleep 0.1; done; echo done >"$CGSCHED_RESULT"')
    until(future.running)
    os.kill(executor.client.call("Info")["pid"], signal.SIGKILL)
    assert executor.submit("true").result() == b""
    subprocess.run(["cgsched", "stop"], check=True)
    open("go", "w").close()
    subprocess.run(["cgsched", "start"], check=True)
    assert future.result() == b"done\n"
EOF
    equal "$(cgsched list --json --all | jq length)" 2
}

@test "an exception, or the death of the program, cancels its tasks" {
    run -137 python <<'EOF'
with raises(KeyboardInterrupt), cgsched.Executor() as executor:
    future = executor.submit("sleep 999")
    raise KeyboardInterrupt
assert future.cancelled()
executor = cgsched.Executor()
executor.submit("sleep 999")
executor.submit("sleep 999", detach=True)
os.kill(os.getpid(), signal.SIGKILL)
EOF
    wait_for_state 2 cancelled
    wait_for_state 3 running
}

@test "timeouts hold while the daemon is suspended" {
    python <<'EOF'
with cgsched.Executor() as executor:
    held = executor.submit("true", hold=True)
    # The submit counts against the timeout too, so it gets a minute, and then the clock is put forward.
    results = executor.map(["sleep 999"], timeout=60)
    time.monotonic = lambda real=time.monotonic: real() + 59.5
    daemon = executor.client.call("Info")["pid"]
    os.kill(daemon, signal.SIGSTOP)
    try:
        for wait in (lambda: held.result(0.1), lambda: next(results),
                     lambda: executor.map(["true"], timeout=0.1)):
            with raises(concurrent.futures.TimeoutError):
                wait()
        for call in (lambda: executor.client.call("Wait", {"ids": held.id, "timeout": "100ms"}),
                     lambda: cgsched.Client().call("Info", timeout=0.1)):
            with raises(cgsched.Error) as caught:
                call()
            assert caught.exception.kind == "Timeout"
    finally:
        os.kill(daemon, signal.SIGCONT)
    executor.client.call("Resume", {"ids": held.id})
    assert held.result() == b""
EOF
    equal "$(field 2 state)" cancelled
}

@test "a task that was skipped, or a result that is gone, is not an empty result" {
    python <<'EOF'
with cgsched.Executor() as executor:
    fine = executor.submit('head -c 3000000 /dev/zero >"$CGSCHED_RESULT"', key="k")
    with raises(concurrent.futures.CancelledError):
        executor.submit("true", after_fail=fine).result()
    assert len(fine.result()) == 3000000
    for file in pathlib.Path(executor.client.call("Info")["data_dir"].decode()).glob("*/results/*/*"):
        file.unlink()
    again = executor.submit('head -c 3000000 /dev/zero >"$CGSCHED_RESULT"', key="k")
    assert again.id == fine.id and again.exception().kind == "ResultGone"
EOF
}

@test "an option without effect is warned of, and %u is the user's name" {
    run -0 python <<'EOF'
with cgsched.Executor() as executor:
    executor.submit(["echo", "hello"], output="%u.out", retry_delay="1s").result()
EOF
    contains "$output" "task 1: --retry-delay has no effect without --retries"
    equal "$(<"$(id -un).out")" hello
}

@test "the client submits a sweep in batches, and lists its parameters and results" {
    python <<'EOF'
client = cgsched.Client()
line = 'echo {#} {/.} >"$CGSCHED_RESULT"'
client.call("Submit", {"argv": [line], "shell": True, "rows": iter(["a/b.c", "d.e", "f"]), "batch": 2, "cwd": "/"})
client.call("Wait", {"ids": "1-2"})
tasks = client.call("List", {"ids": "1-2", "fields": ["parameters", "data"]})["tasks"]
assert [task["data"] for task in tasks] == [b"1 b d\n", b"2 f\n"], tasks
assert tasks[0]["parameters"] == {"value": "a/b.c d.e"}, tasks
for key, value, fix in [("rows", ["a", 1], "str()"), ("rows", [("a", "b")], "columns"), ("after", [1], "one string")]:
    with raises(TypeError) as caught:
        client.call("Submit", {"argv": ["true"], key: value})
    contains(caught.exception, f"{key}: each item must be a str")
    contains(caught.exception, fix)
EOF
}
