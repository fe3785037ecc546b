#!/usr/bin/env bats
# --reads and --writes: a task runs only if something changed, and a stale output never passes.
# shellcheck disable=SC2016 # tasks expand their own scripts

load helpers
load users

# verdict ARG...: submits a task, and prints "fresh", why it ran, or how it failed.
verdict() {
    local id
    id=$(cgsched submit "$@") || return
    cgsched wait -q "$id" 2>/dev/null
    cgsched show --json "$id" | jq -r 'if .state != "done" then "\(.reason): \(.message)"
        elif .up_to_date then "fresh" else .changed | join("; ") end'
}

# says ID MESSAGE
says() {
    [[ $(field "$1" message) == "$2" ]]
}

copy() {
    verdict --reads in --writes out "$@" --shell 'echo >>runs; cat in >out; [ ! -e fail ]'
}

@test "the guide's pipeline repeats only the steps that an edit affects" {
    sed -n '/^```sh$/,/^```$/{/^```$/q; /^```/!p}' "$SOURCE_ROOT/docs/guides/pipelines.md" >guide.sh
    run -0 bash -e guide.sh 3>&-
    contains "$output" 'up to date: nothing has changed since task 1 ran'
    contains "$output" 'the input b.txt changed'
    equal "$(xargs <all.txt)" '0 1 2 3 4'
    equal "$(cgsched list --json 4-6 | jq -sc 'flatten | map(.up_to_date)')" '[1,null,null]'
    contains "$(cgsched logs 4 2>&1)" 'cgsched logs 1'
}

@test "contents, command, environment and outputs decide; dates do not" {
    echo one >in
    equal "$(copy)" 'it has no earlier success'
    touch in out
    equal "$(SSH_TTY=/dev/pts/9 copy --cpus 0)" fresh
    cp -p in dated
    echo two >in
    touch -r dated in
    equal "$(copy)" 'the input in changed'
    echo bad >out
    equal "$(copy)" 'the output out changed'
    rm out
    equal "$(copy)" 'the output out is gone'
    equal "$(SEED=1 copy)" 'the variable SEED is new'
    equal "$(SEED=2 copy)" 'the variable SEED changed'
    equal "$(CGSCHED_IGNORE_ENV='RUN*' RUN_ID=5 SEED=2 copy)" fresh
    equal "$(RUN_ID=6 SEED=2 copy -e CGSCHED_IGNORE_ENV=RUN_ID)" fresh
    equal "$(HIST_BINS=9 PROMPT=hi WINDOW=5 WT_DECAY=0 SEED=2 copy | grep -o 'the variable' | wc -l)" 4
    equal "$(wc -l <runs) $(<out)" '7 two'
    for n in 3 30000; do
        verdict --reads in seq "$n"
        equal "$(verdict --reads in seq "$n") $(cgsched logs last | wc -l)" "fresh $n"
    done

    echo 'cat in' >step.sh
    verdict --reads in -o printed sh step.sh
    echo 'rev in' >step.sh
    equal "$(verdict --reads in -o printed sh step.sh)" 'the program step.sh changed'
    rm printed
    equal "$(verdict --reads in -o printed sh step.sh) $(<printed)" 'the output printed is gone owt'
    sed -i '1i #!/bin/sh' step.sh
    verdict --reads in --copy ./step.sh
    cgsched submit --hold --reads in --copy ./step.sh
    echo 'echo more' >>step.sh
    cgsched resume last
    cgsched wait last
    contains "$(verdict --reads in --copy ./step.sh)" 'its stored script changed'
}

@test "each program that a command names counts, and so does a row's index if its script asks" {
    mkdir bin
    printf '#!/bin/sh\necho $CGSCHED_INDEX\n' | tee bin/tool >tool.v2
    chmod +x bin/tool tool.v2
    local PATH=$PWD/bin:$PATH
    local step=(--writes out --shell 'nice tool >out/a; ./tool.v2 >out/b; cp tool.v2 out/made; out/made')
    mkdir out
    verdict "${step[@]}"
    equal "$(verdict "${step[@]}")" fresh
    echo true | tee -a bin/tool >>tool.v2
    equal "$(verdict "${step[@]}")" 'the program bin/tool changed; the program tool.v2 changed'

    printf 'a\nb\n' | cgsched submit --wait --each - --writes {} -o {} tool
    equal "$(echo b | verdict --each - --writes {} -o {} tool)" 'its $CGSCHED_INDEX changed'
    equal "$(<b)" "$(<a)"
    printf 'a\nb\n' | cgsched submit --wait --each - --writes {} touch {}
    equal "$(echo b | verdict --each - --writes {} touch {})" fresh
}

# edit_outdates SCRIPT ARG...: the task runs again once the script has been edited.
edit_outdates() {
    : >"$1"
    verdict --reads in "${@:2}"
    echo '# edited' >"$1"
    equal "$(verdict --reads in "${@:2}")" "the program $1 changed"
}

@test "a script counts without a suffix, as a module, and with a space in its name" {
    mkdir in study
    edit_outdates step sh -e step
    edit_outdates 'my step' --shell 'true; . "./my step"'
    edit_outdates study/train.py python3 -S -Bm study.train
    edit_outdates study/__main__.py --shell 'python3 -SB -m study'
    edit_outdates notes.ipynb cat notes.ipynb

    touch log
    verdict --reads in --shell 'bash --version >log'
    equal "$(verdict --reads in --shell 'bash --version >log')" fresh
}

@test "a folder stands for all below it, but for the task's own output" {
    mkdir -p data/sub
    echo one >target
    ln -s ../../target data/sub/link
    total() { verdict --reads data --writes data/sub/total --stdin /dev/null --shell 'cat data/sub/l* >data/sub/total'; }
    total
    equal "$(total)" fresh
    echo two >target
    equal "$(total)" 'the input data changed'
    mv data/sub/link data/sub/later
    equal "$(total)" 'the input data changed'
    equal "$(total) $(<data/sub/total)" 'fresh two'

    verdict --reads target --writes target --key k true
    contains "$(cgsched submit --reads target --writes target --key k true 2>&1)" 'files are not checked again'
    equal "$(verdict --reads target --writes target true)" fresh
}

@test "a failure, a missing output or an input that changed meanwhile never leaves a fresh output" {
    contains "$(copy)" 'start: cannot read its input'
    echo one >in
    copy
    touch fail
    cgsched retry last
    run -1 cgsched wait last
    rm fail
    crash_daemon
    equal "$(copy)" 'its last run, task 2, did not succeed'
    equal "$(verdict --writes none true)" 'output: it exited with code 0, but did not make the output none'
    contains "$(verdict --writes out true)" 'did not write the output out, which is left from before'

    local undo='echo two >in; cp in out; echo one >in'
    verdict --reads in --writes out --shell "$undo"
    contains "$(verdict --reads in --writes out --shell "$undo")" 'the input in changed while it ran'
    run -2 cgsched submit --array 1-2 --writes same echo {}
    contains "$output" 'rows 1 and 2 of the sweep both write'
}

@test "a task that is up to date has its result, and two writers of one output take turns" {
    local step=(--cpus 0 --writes out --shell 'until [ -e go ]; do sleep 0.02; done; echo >>out; echo 42 >"$CGSCHED_RESULT"')
    cgsched submit "${step[@]}"
    wait_for_state 1 running
    cgsched submit "${step[@]}"
    wait_until says 2 'waits for task 1, which writes the same output'
    crash_daemon
    wait_for_state 1 running
    touch go
    equal "$(cgsched fetch 2) $(field 2 up_to_date) $(wc -l <out)" '42 1 1'
}

# overlap FIRST SECOND: two tasks write out/x, and declare it as these paths.
overlap() {
    rm -rf go out
    local id first=(--cpus 0 --writes "$1" --shell 'mkdir -p out; echo first >out/x; until [ -e go ]; do sleep 0.02; done')
    id=$(cgsched submit "${first[@]}")
    wait_until test -s out/x
    cgsched submit --cpus 0 --writes "$2" --shell 'echo second >out/x'
    wait_until says $((id + 1)) "waits for task $id, which writes the same output"
    cgsched wait "$(cgsched submit --cpus 0 --writes out-2 --writes out2/x touch out-2 out2/x)"
    touch go
    cgsched wait $((id + 1))
    contains "$(verdict "${first[@]}")" 'changed'
    equal "$(<out/x)" first
}

@test "writers of a folder and of a path in it take turns, so neither takes the other's bytes for its own" {
    mkdir sub
    overlap out out/x
    overlap out/x out/
    overlap out/x sub/../out/x
}

@test "writers take turns also if a symbolic link leads to the output, and after a crash" {
    mkdir -p sub/deep
    ln -s "$PWD" here
    ln -s ../out sub/dangling
    ln -s sub/deep deep
    overlap out/x here/out/x
    overlap deep/../dangling/x out
    contains "$(verdict --writes /proc/self/x true)" 'did not make' # it leads elsewhere at each check

    rm go
    local id
    id=$(cgsched submit --cpus 0 --writes here/late --shell 'echo >late; until [ -e go ]; do sleep 0.02; done')
    wait_for_file late
    crash_daemon
    cgsched submit --cpus 0 --writes late touch late
    wait_until says $((id + 1)) "waits for task $id, which writes the same output"
    touch go
    cgsched wait "$id" $((id + 1))
}

@test "a task's own outputs may overlap, and it may wait for children that make them" {
    cgsched submit --writes out --writes out/all --shell \
        'cgsched wait "$(cgsched submit --writes out/part touch out/part)" && touch out/all'
    cgsched wait 1

    echo 'mkdir busy; touch model; until [ -e go ]; do sleep 0.02; done; rmdir busy' >train
    cgsched submit --cpus 0 --writes model --shell \
        'for i in 1 2; do cgsched submit --cpus 0 --writes model -e I=$i sh -e train; done; cgsched wait 4-5'
    wait_until says 5 'waits for task 4, which writes the same output'
    touch go
    cgsched wait 3
}

@test "with --batch, a task declares a path for each of its values" {
    seq 300 >values
    local step=(--each values --batch 300 --writes 'out/{}' touch 'out/{}')
    verdict "${step[@]}"
    equal "$(verdict "${step[@]}")" fresh
    rm out/299
    equal "$(verdict "${step[@]}")" 'the output out/299 is gone'

    seq 10001 >values
    run -2 cgsched submit --each values --batch 10001 --reads {} true
    contains "$output" 'reads: 10001 paths are too many'
}

# opens FILE COMMAND...: runs the command, and prints whether anything opened the file meanwhile.
opens() {
    python3 - "$@" <<'EOF'
import ctypes, select, subprocess, sys
IN_OPEN, libc = 0x20, ctypes.CDLL(None)
fd = libc.inotify_init()
assert libc.inotify_add_watch(fd, sys.argv[1].encode(), IN_OPEN) >= 0
subprocess.run(sys.argv[2:], check=True, stdout=subprocess.DEVNULL)
print(bool(select.select([fd], [], [], 0)[0]))
EOF
}

@test "a file is read only when its metadata has changed, and a long check can be cancelled" {
    echo one >in
    cgsched start
    equal "$(opens in cgsched submit --wait --reads in true)" True
    equal "$(opens in cgsched submit --wait --reads in echo another task)" False
    touch in
    equal "$(opens in cgsched submit --wait --reads in true) $(field 3 up_to_date)" 'True 1'

    truncate -s 1T huge
    cgsched submit --cpus 0 --reads huge true
    cgsched submit --cpus 0 --writes made truncate -s 1T made
    wait_until says 4 'its inputs are being checked'
    wait_until says 5 'its outputs are being checked'
    cgsched cancel 4-5
    equal "$(outcome 4), $(outcome 5)" 'cancelled cancel, cancelled cancel'
    equal "$(verdict --writes made truncate -s 1 made)" 'its last run, task 5, did not succeed'
}

@test "files are read as the task's user" {
    share
    echo secret >in
    chmod 600 in
    as "$ANN" submit --reads in --writes new/out cp in new/out
    run -1 as "$ANN" wait 1
    contains "$output" 'Permission denied'
    chmod 644 in
    as "$ANN" retry 1
    as "$ANN" wait 1
    as "$ANN" submit --reads in --writes new/out cp in new/out
    as "$ANN" wait 2
    equal "$(field 2 up_to_date) $(stat -c %u new)" "1 $ANN"
}

@test "users share no stamps, and one cannot hold up another's output" {
    share
    mkdir -m 777 lab
    echo one >in
    chgrp "$LAB" in
    chmod 640 in
    local step=(submit --wait --cpus 0 --reads in --writes lab/out --shell 'rm -f lab/out; cat in >lab/out')
    in_lab "$ANN" "${step[@]}"
    run -1 as "$BOB" "${step[@]}"
    contains "$output" 'cannot read its input'

    as "$ANN" submit --cpus 0 --writes lab/out sleep 999
    wait_for_state 3 running
    in_lab "$BOB" "${step[@]}"
    in_lab "$BOB" "${step[@]}"
    equal "$(field 4 'changed[0]'), $(field 5 up_to_date)" 'it has no earlier success, 4'
    contains "$(as "$BOB" show --json 4)" 'no earlier success'
    lacks "$(as "$ANN" show --json 4)" 'no earlier success'
    equal "$(find scheduler -path '*/stamps/*' -perm /077)" ''
}
