#!/usr/bin/env bats
# A release's CLI, Python module and C programs against today's daemon, and its interfaces against
# today's.
# shellcheck disable=SC2016

load helpers

@test "its CLI submits, waits, and reads logs and results" {
    use_released_clients
    equal "$(cgsched submit -n hello -e WORD=hello --time 1m --shell 'echo $WORD; echo oh >&2')" 1
    daemon_is_todays
    cgsched submit -g squares -a 1-3 --shell 'echo $(({} * {})) >$CGSCHED_RESULT'
    cgsched submit --input 2-4 --shell 'xargs cat <$CGSCHED_INPUTS | paste -sd+ >$CGSCHED_RESULT'
    equal "$(cgsched fetch last)" 1+4+9
    cgsched wait --all
    equal "$(cgsched logs -f 1) $(cgsched logs --stderr 1)" "hello oh"
    equal "$(cgsched dag --json 2 | jq -c .)" '{"2":[5],"5":[]}'
    equal "$(cgsched list --json --group squares | jq -c 'map(.state)')" '["done","done","done"]'
    equal "$(cgsched submit --key once -- true)" "$(cgsched submit --key once -- true)"
    equal "$(cgsched fetch "$(echo stored | cgsched put -)")" stored
    run -7 cgsched run --shell 'cat; exit 7' <<<"through run"
    equal "$output" "through run"
    contains "$(cgsched metrics)" 'cgsched_tasks{state="failed"} 1'
    equal "$(cgsched report --json | jq .failures.total)" 1
}

@test "its CLI steers tasks and actors, and stops the daemon" {
    use_released_clients
    cgsched submit --shell 'trap "echo >signalled" USR1; echo >started; while :; do sleep 0.1; done'
    wait_for_file started
    wait_for_state 1 running
    cgsched signal -s USR1 1
    wait_for_file signalled
    cgsched pause 1
    state_is 1 paused
    cgsched set --priority 5 1
    cgsched resume 1
    run -124 cgsched wait --timeout 10ms 1
    cgsched cancel 1
    equal "$(outcome 1) $(field 1 priority)" "cancelled cancel 5"
    cgsched retry --time 100ms 1
    run -1 cgsched wait 1
    equal "$(outcome 1)" "failed timeout"
    cgsched clean 1

    cgsched actor start echo -- cat
    equal "$(cgsched call echo hello)" hello
    cgsched stop
    equal "$(cgsched call echo again)" again
    daemon_is_todays
    cgsched actor stop echo
}

@test "its example scripts run with its CLI and with today's" {
    for folder in "$RELEASE_CLIENTS" "$BUILD_DIR"; do
        PATH=$folder:$PATH
        equal "$("$RELEASE_SOURCE/examples/pipeline.sh" 1 2 3)" 14
        equal "$(cgsched fetch "$(cgsched submit "$RELEASE_SOURCE/examples/fibonacci.sh" 4)")" 3
    done
    daemon_is_todays
}

@test "a program for its Python module runs with that module and with today's" {
    for folder in "$RELEASE_SOURCE" "$SOURCE_ROOT"; do
        # Debian's own interpreter is the one that has jeepney.
        PYTHONPATH=$folder/contrib/python /usr/bin/python3 -B -W error <<'PYTHON'
import cgsched
with cgsched.Executor(group="python") as executor:
    large = executor.submit('head -c 3000000 /dev/zero >"$CGSCHED_RESULT"; echo "$A"',
                            env={"A": "a"}, cpus=0.5, time=60)
    size = executor.submit('wc -c <"$CGSCHED_INPUT_0" >"$CGSCHED_RESULT"', input=large)
    assert size.result() == b"3000000\n" and large.result() == bytes(3000000)
    assert large.stdout() == b"a\n" and large.record()["group"] == "python"
    assert list(executor.map(f'printf {n} >"$CGSCHED_RESULT"' for n in (1, 2))) == [b"1", b"2"]
    assert executor.submit(["sh", "-c", "exit 3"]).exception().exit_code == 3
    assert executor.submit(["sleep", "999"]).cancel()
    assert executor.client.call("Count", {"state": "running"})["total"] == 0
PYTHON
    done
    daemon_is_todays
}

# c_programs_work FOLDER: runs the release's examples, and its tests of the library, with the
# libcgsched.so.1 of that folder.
c_programs_work() {
    export LD_LIBRARY_PATH=$1
    for program in library-tests examples/race examples/actor; do
        contains "$(ldd "$RELEASE_BUILD/$program")" "$1/libcgsched.so.1"
    done
    equal "$("$RELEASE_BUILD/examples/race" 'sleep 999' 'echo won >$CGSCHED_RESULT')" won
    daemon_is_todays
    cgsched actor start total --protocol binary -- "$RELEASE_BUILD/examples/actor"
    equal "$(printf 12345678 | cgsched call --file - total)" 12345678
    TMPDIR=$BATS_TEST_TMPDIR "$RELEASE_BUILD/library-tests"
}

@test "its C programs run with its library" {
    c_programs_work "$RELEASE_CLIENTS"
}

@test "its C programs run with today's library" {
    c_programs_work "$BUILD_DIR"
}

@test "each of its library's symbols and D-Bus members is still there" {
    symbols() { nm -D --defined-only "$1/libcgsched.so.1" | cut -d' ' -f2-; }
    symbols "$RELEASE_BUILD" >old
    symbols "$BUILD_DIR" >new
    has_all_lines old new

    members() { grep -oE '<(method|signal) name="[^"]*"' "$1"/systemd/dbus/*.xml; }
    members "$RELEASE_SOURCE" >old
    members "$SOURCE_ROOT" >new
    has_all_lines old new
}

@test "each of its commands still has each of its flags" {
    flags() {
        local command
        for command in $(released completions --for -- '' | cut -f1) 'actor '{start,stop,reset,list}; do
            # shellcheck disable=SC2086 # some commands are two words
            "$1" completions --for -- $command -- | cut -f1 | sed "s/^/$command /"
        done
    }
    flags released >old
    flags cgsched >new
    grep -qx 'submit --retries' old
    # A flag that is no longer offered must be one that the release offered but refused.
    local words
    while read -ra words; do
        run -2 released "${words[@]}" 1 name -- true </dev/null
        [[ $output == *cannot*"${words[-1]#--}"* ]]
    done < <(grep -vxFf new old)
}

@test "each key of its JSON is still there" {
    keys() {
        local command
        "$1" actor start echo -- cat >/dev/null
        "$1" call echo hello >/dev/null
        "$1" submit -n name -g group --key key --time 1m --mem 1G --grid x=1 \
            --shell 'echo {x} | tee $CGSCHED_RESULT' >/dev/null
        "$1" submit --after 3 --retries 1 --retry-delay 0 -- false >/dev/null
        "$1" wait 4 2>/dev/null || true
        for command in info resources 'list --all' 'show 4' 'wait 3' 'fetch 3' 'logs 3' 'dag' \
            'actor list' metrics report 'cancel 1' halt; do
            # shellcheck disable=SC2086 # the words are arguments
            "$1" $command --json | jq -r --arg command "$command" \
                'paths | "\($command): \(map(strings) | join("."))"'
        done
    }
    CGSCHED_DIR=$CGSCHED_DIR.released keys released >old
    keys cgsched >new
    grep -qx 'show 4: limits.retries' old
    has_all_lines old new
}
