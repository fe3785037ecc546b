#!/usr/bin/env bats
# dag, events, metrics, the report's data and what completion offers. tests/views/ has the tests that
# need a terminal, a browser or other tools.
# shellcheck disable=SC2016

load helpers

# 1, then 2 and 3, then 4; 5 is apart.
diamond() {
    cgsched submit --hold -n top -- true
    cgsched submit --after 1 -n left -- true
    cgsched submit --after 1 -n right -- true
    cgsched submit --after 2,3 -n bottom -- true
    cgsched submit --hold -n apart -- true
}

squeeze() {
    sed -E 's/([^ |])  +/\1 /g; s/ +$//'
}

@test "dag --json maps each id to its dependents, and a selection takes in what follows" {
    equal "$(cgsched dag --json)" '{}'
    diamond
    equal "$(cgsched dag --json | jq -c .)" '{"1":[2,3],"2":[4],"3":[4],"4":[],"5":[]}'
    equal "$(cgsched dag --json 2 | jq -c .)" '{"2":[4],"4":[]}'
    equal "$(cgsched dag --json --name nothing)" '{}'
    run -2 cgsched dag 99
    run -2 cgsched dag --json --dot
}

@test "dag draws each task once, and names the prerequisites that its lines leave out" {
    diamond
    cgsched submit --after-fail 4 -n alarm -- true
    equal "$(LC_ALL=C cgsched dag | squeeze)" 'ID STATE NAME COMMAND NOTE
1 paused top true
|- 2 waiting left true
`- 3 waiting right true
   `- 4 waiting bottom true after 2-3
      `- 6 waiting alarm true only on a failure of 4
5 paused apart true'
}

@test "dag folds sweeps, so that a sweep after a sweep is one edge" {
    cgsched submit --hold -a 1-2000 -n 'first-{}' -- true
    cgsched submit --after last -a 1-2000 -- echo '{}'
    equal "$(LC_ALL=C cgsched dag | squeeze | tail -n +2)" '1-2000 2000 paused first-{} true
`- 2001-4000 2000 waiting echo {}'
    equal "$(cgsched dag --dot | grep -e '->')" '    1 -> 2001;'
    equal "$(cgsched dag --unfold 2001-2010 | wc -l)" 11
}

@test "dag shows children, and a long chain stays narrow" {
    cgsched run -- cgsched submit --hold -n kid -- true
    contains "$(cgsched dag 1 | tail -n 1)" 'child of 1'
    for i in {1..100}; do
        echo "{\"label\": \"t$i\", \"argv\": [\"true\"], \"after\": \"${before:-2}\"}"
        before=t$i
    done | cgsched apply -
    LC_ALL=C cgsched dag 2 >tree
    equal "$(wc -l <tree)" 102
    (($(wc -L <tree) < 80))
}

@test "dag passes over a dependent that was cleaned away" {
    cgsched submit -- true
    cgsched submit --after 1 -a 1-2 -- true
    cgsched wait --all
    cgsched clean 2
    equal "$(cgsched dag --json 1 | jq -c .)" '{"1":[3],"3":[]}'
}

# Submits held tasks until the file shows that `events` is listening.
listening() {
    cgsched submit --hold -- true >/dev/null
    [[ -s $1 ]]
}

@test "events tells each change of each task, also after the daemon has crashed" {
    background cgsched events --json >seen
    wait_until listening seen
    id=$(cgsched submit --hold -a 1-2 --json -- test '{}' = 1 | jq .id)
    cgsched resume last
    wait_until grep -q '"failed"' seen
    wait_until grep -q '"done"' seen
    equal "$(jq -r "select(.id == $id and .event == \"state\").state" seen | sed -n '1p;$p')" \
        $'paused\ndone'
    equal "$(jq 'select(.state == "failed").id' seen)" $((id + 1))

    crash_daemon
    cgsched start
    wait_until grep -q '"reconnect"' seen
    cgsched cancel 1
    wait_until grep -q '"id": 1, "state": "cancelled"' seen
}

@test "events keeps to the ids and states that it was given" {
    cgsched submit --hold -a 1-3 -- sleep 999
    background cgsched events --state cancelled 2-3 >seen
    cancelled_and_seen() {
        cgsched retry --hold --all >/dev/null 2>&1
        cgsched cancel --all >/dev/null
        [[ -s seen ]]
    }
    wait_until cancelled_and_seen
    equal "$(cut -c 22- seen | sort -u)" 'cancelled   2-3'
}

@test "metrics counts the queue, the pool and each user's share" {
    cgsched start --cpus 3 --mem 1G --resource seat=4
    cgsched submit -c 2 --mem 64M --resource seat=1 -- sleep 999
    cgsched submit -c 2 -a 1-5 -- true
    wait_for_state 1 running
    cgsched metrics >scraped
    for line in 'cgsched_tasks{state="ready"} 5' 'cgsched_tasks{state="failed"} 0' 'cgsched_cpus 3' \
        'cgsched_reserved_cpus 2' 'cgsched_memory_bytes 1073741824' 'cgsched_drained 0' \
        'cgsched_resource_reserved_units{name="seat"} 1' '# TYPE cgsched_tasks gauge' \
        "cgsched_user_requested_memory_bytes{user=\"$(id -un)\"} 67108864"; do
        grep -Fx -- "$line" scraped
    done
    cgsched drain
    equal "$(cgsched metrics --json | jq '.[] | select(.name == "cgsched_drained").value')" 1
}

@test "the report finds the critical path, groups failures, and compares asked with used" {
    cgsched start --cpus 4 --mem 32G
    cgsched submit -n slow --mem 16G -- sh -c 'until [ -e go ]; do sleep 0.05; done'
    wait_for_state 1 running
    cgsched submit -n quick -- true
    cgsched submit --after 1,2 -n join -- true
    cgsched submit -a 1-6 -n 'part-{}' --retries 1 --retry-delay 0 --shell 'echo bad {} >&2; exit $(({} % 3))'
    run -1 cgsched wait 2 4-9
    touch go
    cgsched wait 1 3
    cgsched submit --after 4 -- true

    cgsched report --json >data
    equal "$(jq -c '[.critical_path.rows[].title]' data)" '["slow","join"]'
    equal "$(jq -c '[.failures.rows[] | [.ids, .title, .reason, .stderr]]' data)" \
        '[["4,7","part-{}","exit",["bad 1"]],["5,8","part-{}","exit",["bad 2"]],["10","true","dependency",[]]]'
    contains "$(jq -r '.sizing.rows[0].memory.text' data)" 'asked for 16G, peaked at '
    equal "$(jq -c '[.runs[] | select(.id == 4).state]' data)" '["retried","failed"]'
    equal "$(jq -c '.counts | [.done, .failed]' data)" '[5,5]'
    equal "$(cgsched report --json 2 | jq -c '[.runs[].id]')" '[2]'
}

@test "the critical path does not lead through a prerequisite that ended too late to matter" {
    cgsched start --cpus 4
    cgsched submit -n other -- sleep 999
    wait_for_state 1 running
    run -1 cgsched run -n broken -- false
    cgsched submit -n unrun --after 1,2 -- true
    cgsched run -n alarm --after-fail 1,3 -- true
    equal "$(cgsched report --json | jq -c '.critical_path.ids')" '[1]'
    equal "$(cgsched report --json 2-4 | jq -c '.critical_path.ids')" '[2,3,4]'
}

@test "a report that cannot be made or written says so, and leaves an older one" {
    echo old >page.html
    run -2 cgsched report -o page.html 99
    equal "$(<page.html)" old
    run -2 cgsched report -o missing/page.html
    contains "$output" 'cannot write missing/page.html'
    run -125 cgsched report -o /dev/full
    cgsched report -o page.html
    equal "$(head -n 1 page.html)" '<!DOCTYPE html>'
}

@test "top refuses a pipe, and cgsched itself does not load ncurses" {
    run -2 cgsched top
    contains "$output" 'top draws on a terminal'
    lacks "$(ldd "$(command -v cgsched)")" curses
    [[ ! -e $CGSCHED_DIR ]]
}

offers() {
    cgsched completions --for -- "$@" | cut -f 1 | paste -sd ' '
}

@test "completion reads a command line as the parser does, and starts no daemon" {
    equal "$(offers canc)" 'words cancel cancelled'
    equal "$(offers --json actor st)" 'words start stop'
    equal "$(offers help und)" 'words undrain'
    equal "$(offers submit --after-)" 'words --after-any --after-fail --after-tree --after-each'
    equal "$(offers list --state=done,f)" 'words --state=done,failed'
    equal "$(offers signal -s US)" 'words USR1 USR2'
    equal "$(offers submit -o '')" files
    equal "$(offers submit -c 2 --hold make -)" 'program 5'
    equal "$(offers actor start name -- '')" 'program 5'
    equal "$(offers nonsense '' '')" words
    equal "$(offers cancel -g '')" words
    equal "$(offers cancel '')" 'words last'
    [[ ! -e $CGSCHED_DIR ]]
}

@test "completion offers the ids that suit the command, and gives up on a daemon that hangs" {
    run -1 cgsched run -g bad -- false
    cgsched submit --hold -g $'two\nlines' -- true
    equal "$(offers retry '')" 'words last 1'
    equal "$(offers resume 1,)" 'words 1,last 1,2'
    equal "$(offers list --group '')" 'words bad'

    pid=$(daemon_pid)
    kill -STOP "$pid"
    run cgsched completions --for -- cancel ''
    kill -CONT "$pid"
    equal "$status" 124
}
