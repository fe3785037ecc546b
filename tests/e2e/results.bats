# Results and inputs, the quota, rebuilding from lineage, keys, and the files of the data folder.
# shellcheck disable=SC2016 # tasks expand their own scripts

load helpers

GATE='until [ -e go ]; do sleep 0.02; done'

# produce NAME SCRIPT [OPTION...]: what the script prints is the result; each run adds to NAME.runs.
produce() {
    cgsched submit "${@:3}" --shell "echo >>$1.runs; { $2; } >\"\$CGSCHED_RESULT\""
}

# finished NAME SCRIPT [OPTION...]: the same, and waits.
finished() {
    local id
    id=$(produce "$@") && cgsched wait "$id" && echo "$id"
}

runs() {
    wc -l <"$1.runs"
}

# files KIND: the names of the files in logs, results or work.
files() {
    find "$CGSCHED_DIR/data/$UID/$1" ! -type d -printf '%f\n' | sort | xargs
}

files_are() {
    [[ $(files "$1") == "$2" ]]
}

result_file() {
    echo "$CGSCHED_DIR/data/$UID/results/000/$1.$(field "$1" attempt)"
}

# Which of the tasks have their results on disk.
present_are() {
    [[ $(cgsched list --json --all | jq -r '.[] | select(.result.present and .result.size > 0).id' | xargs) == "$1" ]]
}

@test "a result is sealed with its size and checksum, and reaches dependents in order" {
    produce a 'printf "a\0\377"'
    cgsched submit true
    produce c 'echo c'
    produce d 'cat "$CGSCHED_INPUT_0" "$CGSCHED_INPUT_1" "$CGSCHED_INPUT_2"; xargs cat <"$CGSCHED_INPUTS"' \
        --input 3 --input 2 --input 1
    cgsched fetch 4 | cmp - <(printf 'c\na\0\377c\na\0\377')

    equal "$(field 1 result.size) $(stat -c %a "$(result_file 1)")" "3 400"
    equal "$(cgsched fetch --json 2 | jq -r '.[0] | "\(.size) \(.checksum)"')" "0 2d06800538d394c2"
    finished e 'printf abc'
    equal "$(field 5 result.checksum)" 78af5f94892f3950 # as from xxhsum -H3
    wait_until files_are work ""
}

@test "only a task that succeeds has a result, and fetch names where a failure began" {
    cgsched submit --shell 'echo half >"$CGSCHED_RESULT"; exit 3'
    produce b 'echo b' --input 1
    produce c 'echo c' --input 2
    run -1 cgsched fetch 3
    contains "$output" "task 1"
    run -1 cgsched fetch 1
    contains "$output" "code 3"
    lacks "$output" half
    wait_until files_are work ""
    [[ ! -e $(result_file 1) ]]
}

@test "a retry starts without what the failed attempt wrote" {
    cgsched submit --retries 1 --retry-delay 0 --shell \
        'echo "$CGSCHED_ATTEMPT" >>"$CGSCHED_RESULT"; [ "$CGSCHED_ATTEMPT" = 2 ]'
    equal "$(cgsched fetch 1)" 2
}

@test "a result that is a folder, a link or a FIFO fails its task, and is put aside" {
    cgsched submit --shell 'mkdir "$CGSCHED_RESULT"; echo precious >"$CGSCHED_RESULT/model"'
    cgsched submit --shell 'ln -s /etc/passwd "$CGSCHED_RESULT"'
    cgsched submit --shell 'mkfifo "$CGSCHED_RESULT"'
    run -1 cgsched wait 1-3
    contains "$(field 1 message)" "must be a regular file, but is a folder"
    contains "$(field 2 message)" "a symbolic link"
    contains "$(field 3 message)" "a FIFO"
    equal "$(cat "$(field 1 message | sed 's/.*now at //')/model")" precious
    cgsched clean 1-3
    wait_until files_are logs ""
}

@test "a result that is a hard link is copied, and one made under any umask can be read" {
    echo mine >file
    cgsched submit --shell 'ln file "$CGSCHED_RESULT"'
    cgsched submit --shell 'umask 777; echo hidden >"$CGSCHED_RESULT"'
    cgsched wait 1-2
    [[ $(stat -c %a file) == 6* ]]
    echo changed >file
    equal "$(cgsched fetch 1-2 | xargs)" "mine hidden"
}

@test "a task with 10,000 inputs starts, and finds them all in its list" {
    cgsched submit true
    finished a 'echo a'
    produce all 'wc -l <"$CGSCHED_INPUTS"; xargs cat <"$CGSCHED_INPUTS" | wc -l; cat "$CGSCHED_INPUT_999"' \
        --input "$(yes 1,2 | head -n 5000 | paste -sd,)"
    equal "$(cgsched fetch 3 | xargs)" "10000 5000 a"
}

@test "a child inherits no variable that describes its parent" {
    finished a 'echo a'
    echo 'a b' | cgsched submit --each - --input 1 --shell \
        ': {}; cgsched wait "$(cgsched submit --cwd / env)"'
    cgsched wait 2
    equal "$(cgsched logs 3 | grep -o '^CGSCHED_[A-Z_0-9]*' | grep -v BUILD | sort | xargs)" \
        "CGSCHED_ATTEMPT CGSCHED_CPUS CGSCHED_DIR CGSCHED_RESULT CGSCHED_TASK_ID"
    equal "$(cgsched logs 3 | grep -E '^(PWD|CGSCHED_TASK_ID)=' | sort | xargs)" "CGSCHED_TASK_ID=3 PWD=/"
}

@test "a large result passes through without the daemon's memory growing" {
    peak() { awk '/VmHWM/ { print $2 }' "/proc/$(daemon_pid)/status"; }
    finished warm 'echo'
    local before size=$((256 << 20))
    before=$(peak)
    cgsched submit --shell "truncate -s $size \"\$CGSCHED_RESULT\""
    produce count 'stat -c %s "$CGSCHED_INPUT_0"' --input 2
    equal "$(cgsched fetch 2 | wc -c) $(cgsched fetch 3)" "$size $size"
    (($(peak) - before < 32 << 10))
}

@test "put stores a copy, and each seal is announced" {
    background cgsched events --json >event-log
    subscribed() { cgsched run true && [[ -s event-log ]]; }
    wait_until subscribed
    echo stored >file
    local put made
    put=$(cgsched put file)
    echo changed >file
    made=$(produce b 'tr a-z A-Z <"$CGSCHED_INPUT_0"' --input "$put")
    equal "$(cgsched fetch "$made")" STORED
    announced() { [[ $(jq -r 'select(.event == "result").id' event-log | xargs) == "$put $made" ]]; }
    wait_until announced
}

@test "a result that is evicted, deleted or damaged is rebuilt" {
    finished a 'echo right' --pure
    equal "$(cgsched evict 1)" 1
    wait_until files_are results ""
    equal "$(field 1 state) $(field 1 result.present)" "done false"
    equal "$(cgsched fetch 1) $(runs a)" "right 2"

    rm -f "$(result_file 1)"
    equal "$(cgsched fetch 1) $(runs a)" "right 3"

    # Neither the size nor the time of change gives it away.
    local file
    file=$(result_file 1)
    cp -p "$file" before
    chmod u+w "$file"
    echo wrong >"$file"
    touch -r before "$file"
    produce b 'cat "$CGSCHED_INPUT_0"' --input 1
    equal "$(cgsched fetch 2) $(runs a) $(runs b) $(field 2 attempt)" "right 4 1 1"
}

@test "a result that was only touched or copied is still good" {
    finished a 'echo a'
    cp -a "$CGSCHED_DIR/data" copy
    rm -rf "$CGSCHED_DIR/data"
    mv copy "$CGSCHED_DIR/data"
    equal "$(cgsched fetch 1) $(runs a)" "a 1"
}

@test "a lost chain is rebuilt from its beginning, once for fifty consumers" {
    produce a 'echo a' --pure
    produce b 'cat "$CGSCHED_INPUT_0"; echo b' --pure --input 1
    finished c 'cat "$CGSCHED_INPUT_0"; echo c' --pure --input 2
    cgsched submit --hold --array 1-50 --input 3 --shell 'cp "$CGSCHED_INPUT_0" "$CGSCHED_RESULT"'
    rm -rf "$CGSCHED_DIR/data"
    cgsched resume 4-53
    equal "$(cgsched fetch 4-53 | sort | uniq -c | xargs)" "50 a 50 b 50 c"
    equal "$(runs a) $(runs b) $(runs c)" "2 2 2"
}

@test "many fetches of an evicted result cause one run" {
    finished a 'echo a' --pure
    cgsched evict 1
    seq 16 | xargs -P 16 -I{} cgsched fetch 1 >fetched
    equal "$(uniq -c fetched | xargs) $(runs a)" "16 a 2"
}

@test "a result that cannot come back says which it is and why" {
    finished a 'echo a'
    echo b | cgsched put -
    finished c 'cat "$CGSCHED_INPUT_0"' --pure --input 1
    rm -f "$(result_file 1)" "$(result_file 2)" "$(result_file 3)"

    run -1 cgsched fetch 1
    contains "$output" "the result of task 1 is gone"
    contains "$output" "--pure"
    run -1 cgsched fetch 2
    contains "$output" "it was put"
    run -1 cgsched fetch 3
    contains "$output" "the result of task 1 is gone"
    produce d true --input 1
    run -1 cgsched wait 4
    equal "$(outcome 4) $(runs a)" "failed dependency 1"
    contains "$(field 4 message)" "the result of task 1 is gone"
}

@test "over the quota, the results that were used longest ago go first" {
    settings "result-quota = 3500B"
    for name in a b c; do finished "$name" 'head -c 1000 /dev/zero' --pure; done
    cgsched fetch 1 >/dev/null
    finished d 'head -c 1000 /dev/zero' --pure
    wait_until present_are "1 3 4"
    wait_until files_are results "1.1 3.1 4.1"

    crash_daemon
    equal "$(cgsched fetch 2 | wc -c) $(runs b)" "1000 2"
    wait_until present_are "1 2 4"
}

@test "the quota spares what cannot be rebuilt, is kept or is needed" {
    settings "result-quota = 1B"
    finished impure 'echo a'
    produce kept 'echo b' --pure --hold
    produce needed 'echo c' --pure --hold
    cgsched keep 2
    produce consumer 'cat "$CGSCHED_INPUT_0" >&2' --hold --input 3
    cgsched resume 2-3
    cgsched wait 2-3
    finished plain 'echo e' --pure
    wait_until present_are "1 2 3"
    run cgsched evict 1-3
    contains "$output" "1-3"
    present_are "1 2 3"

    cgsched keep --release 2
    cgsched resume 4
    wait_until present_are 1
    equal "$(runs needed)" 1
}

@test "a result that is larger than the quota can still be fetched" {
    settings "result-quota = 1B"
    finished a 'echo large' --pure
    wait_until present_are ""
    equal "$(cgsched fetch 1) $(runs a)" "large 2"
}

@test "an open handle guards a result, across a restart too" {
    finished a 'echo guarded' --pure
    mkfifo release
    background sh -c 'exec "$0" 1 <release >held' "$BUILD_DIR/tests/programs/hold-result"
    local holder=$!
    background sh -c "exec >release; $GATE"
    wait_for_file held
    run cgsched evict 1
    present_are 1

    settings "result-quota = 1B"
    crash_daemon
    finished b 'echo other' --pure
    wait_until present_are 1
    touch go
    exit_code_is "$holder" 0
    equal "$(xargs <held)" "held guarded"
    wait_until present_are ""
}

@test "clean keeps the lineage of a kept task, and removes the files of the rest" {
    produce a 'echo a' --pure
    finished b 'cat "$CGSCHED_INPUT_0"; echo b' --pure --input 1
    finished c 'echo c; echo noise >&2'
    cgsched keep 2
    cgsched clean
    equal "$(cgsched list --json --all | jq -r '.[].id' | xargs)" "1 2"
    wait_until files_are results "1.1 2.1"
    wait_until files_are logs ""

    rm -f "$(result_file 1)" "$(result_file 2)"
    equal "$(cgsched fetch 2 | xargs)" "a b"
}

@test "a script with keys that is run again does only what is left" {
    pipeline() {
        local a b
        a=$(produce a 'echo a' --key first)
        b=$(produce b 'cat "$CGSCHED_INPUT_0" ready' --key second --input "$a")
        cgsched fetch "$b"
    }
    run -1 pipeline
    crash_daemon
    echo b >ready
    equal "$(pipeline | xargs) $(pipeline | xargs) $(runs a) $(runs b)" "a b a b 1 2"

    run -2 produce a 'echo another' --key first
    contains "$output" "belongs to task 1"
    seq 8 | xargs -P 8 -I{} cgsched submit --key live --shell "$GATE" >ids
    equal "$(sort -u ids)" 4
}

@test "a task that ends while the daemon is down has its result sealed" {
    produce a "echo \$\$ >pid; $GATE; echo late"
    wait_for_file pid
    crash_daemon
    touch go
    wait_until is_gone "$(<pid)"
    equal "$(cgsched fetch 1) $(runs a)" "late 1"
}

@test "a crash at any step of sealing loses no result and runs nothing twice" {
    local point id
    for point in before-seal before-rename after-seal before-release; do
        CGSCHED_CRASH=runner-$point cgsched start
        local daemon
        daemon=$(daemon_pid)
        id=$(produce "$point" "echo $point")
        wait_until is_gone "$daemon"
        equal "$(cgsched fetch "$id") $(runs "$point")" "$point 1"
        cgsched stop
    done

    echo stored >file
    CGSCHED_CRASH=runner-before-rename cgsched start
    equal "$(cgsched fetch "$(cgsched put file)")" stored
    wait_until files_are work ""
}

@test "a crash between a clean and its removals leaves no file for good" {
    CGSCHED_CRASH=runner-before-removal cgschedd --dir "$CGSCHED_DIR" --background
    finished a 'echo a; echo noise >&2'
    files_are results 1.1
    cgsched clean
    grep -q 'crash point runner-before-removal' "$CGSCHED_DIR/daemon.log"
    wait_until files_are results ""
    wait_until files_are logs ""
}

@test "files that a crash left behind are removed at the next start" {
    finished a 'echo a; echo a >&2'
    finished b 'echo b; echo b >&2'
    wait_until files_are logs "1.1.err 2.1.err"
    cp -a "$CGSCHED_DIR/data/$UID" before
    cgsched clean 1
    cgsched stop
    cp -an before/. "$CGSCHED_DIR/data/$UID"
    touch "$CGSCHED_DIR/data/$UID/work/1.1.result.tmp"
    cgsched start
    wait_until files_are results 2.1
    wait_until files_are logs 2.1.err
    files_are work ""
}

@test "a silent stream leaves no file" {
    cgsched submit --array 1-20 true
    cgsched submit echo out
    cgsched wait 1-21
    wait_until files_are logs 21.1.out
}

@test "log-size keeps the end of a log, while its task runs and afterwards" {
    settings "log-size = 64K"
    is_trimmed() { (($(du -k "$CGSCHED_DIR/data/$UID/logs/000/1.1.out" | cut -f1) <= 64 + 64)); }
    cgsched submit --shell "seq 300000; echo >printed; $GATE; seq 300001 600000"
    wait_for_file printed
    wait_until is_trimmed
    touch go
    cgsched wait 1
    wait_until is_trimmed
    cgsched logs 1 2>notice >log
    cmp log <(seq 600000 | tail -c "$(wc -c <log)")
    (($(wc -c <log) >= 65536 && $(wc -c <log) <= 2 * 65536))
    contains "$(<notice)" log-size
}

@test "keep-logs removes the logs of ended tasks, and nothing else" {
    settings "keep-logs = 1ms"
    cgsched submit --cpus 0 --shell "echo running; echo >printed; $GATE"
    wait_for_file printed
    finished b 'echo b; echo ended >&2'
    wait_until files_are logs "1.1.err 1.1.out"
    equal "$(cgsched fetch 2) $(cgsched logs 1)" "b running"
}

@test "a task can be cancelled while its result is sealed, which holds up no other" {
    cgsched submit --cpus 0 --shell 'truncate -s 2T "$CGSCHED_RESULT"'
    sealing() { [[ $(field 1 message) == *"being stored"* ]]; }
    wait_until sealing
    cgsched set --time 1ms 1
    finished b 'echo b'
    state_is 1 running
    cgsched cancel 1
    equal "$(outcome 1)" "cancelled cancel"
    wait_until files_are work ""
    files_are results 2.1
}

@test "a result that the disk has no room for fails clearly, and leaves nothing" {
    unshare --mount true || skip "mounting a small disk needs root"
    mkdir small
    settings "data-dir = $PWD/small"
    unshare --mount sh -c 'mount -t tmpfs -o size=1m small small && cgsched start'
    head -c 2M /dev/zero >large
    run -1 cgsched put large
    contains "$output" "No space left on device"
    cgsched actor start echo cat
    run -1 cgsched call echo <large
    contains "$output" "No space left on device"
    equal "$(cgsched fetch "$(head -c 900K large | cgsched put -)" | wc -c)" 921600
}
