#!/usr/bin/env bats
# --since and --until: how WHEN is read, and which tasks the commands then select.
# shellcheck disable=SC2016 # the tasks' shells expand these variables

load helpers

# reading_of WHEN: the local time that WHEN stands for, which the refusal of an empty period names.
reading_of() {
    cgsched list --since "$1" --until @0 2>&1 | sed -n "s/.*'since' (\([^)]*\)).*/\1/p"
}

# is_ago WHEN SECONDS
is_ago() {
    local before reading
    before=$(date +%s)
    reading=$(date -d "$(reading_of "$1")" +%s)
    ((before - $2 <= reading && reading <= $(date +%s) - $2))
}

# Chooses a time zone in which it is about noon, so that the day cannot change during the test.
make_it_noon() {
    TZ=XXX$(($(date -u +%-H) - 12))
    export TZ
}

listed() {
    cgsched list --json "$@" | jq -r 'map(.id) | join(",")'
}

# Tasks 2, 3 and 1 end in that order, and the held task 4 is submitted after that.
make_history() {
    local line='echo out $CGSCHED_TASK_ID; echo $CGSCHED_TASK_ID >$CGSCHED_RESULT'
    cgsched submit --hold --shell "$line"
    cgsched wait "$(cgsched submit --shell "$line")"
    cgsched wait "$(cgsched submit --shell "$line")"
    cgsched resume 1
    cgsched wait 1
    cgsched submit --hold true
    END_1=@$(field 1 ended_at) END_2=@$(field 2 ended_at) END_3=@$(field 3 ended_at)
    SUBMIT_4=@$(field 4 submitted_at)
}

@test "WHEN: a duration is that long ago" {
    export TZ=UTC
    is_ago now 0
    is_ago 2h 7200
    is_ago now-2h 7200
    is_ago -90s 90
    is_ago 30d $((30 * 86400))
    cgsched list --since 36500d --until @0
}

@test "WHEN: a time of day is the last one, and a day alone is its start" {
    make_it_noon
    equal "$(reading_of 08:00)" "$(date +%F) 08:00:00"
    equal "$(reading_of 22:00:30)" "$(date -d yesterday +%F) 22:00:30"
    equal "$(reading_of today)" "$(date +%F) 00:00:00"
    equal "$(reading_of yesterday)" "$(date -d yesterday +%F) 00:00:00"
    equal "$(reading_of 'yesterday 08:15')" "$(date -d yesterday +%F) 08:15:00"
    equal "$(reading_of 2025-05-01T08:00)" "2025-05-01 08:00:00"
    run -2 cgsched list --since '2025-05-01 08:00' --until 2025-05-01
    contains "$output" "'until' (2025-05-01 00:00:00)"
}

@test "WHEN: Unix seconds count to the microsecond" {
    equal "$(TZ=UTC reading_of @1746086400.75)" "2025-05-01 08:00:00"
    run -2 cgsched list --since @1746086400.000002 --until @1746086400.000001
    cgsched list --since @1746086400.000001999 --until @1746086400.000001
}

@test "WHEN: other text is refused" {
    local when
    for when in '' 30 12-25 2025-02-30 25:00 tomorrow now+1h todayx @ @1. @-1 @-0.5 @1.5s; do
        run -2 cgsched list --until "$when"
        contains "$output" "--until: '$when' is not an age or a time"
    done
    run -2 cgsched list --until @99999999999
    contains "$output" "too far ahead"
    run -2 cgsched list --since 1h --since 2h
    contains "$output" "given twice"
}

@test "WHEN: a period may be a single moment, but must not run backwards" {
    cgsched list --until 1h --since 1h
    run -2 cgsched cancel --until 2d --since 1d
    contains "$output" "is later than 'until'"
    run -2 cgsched apply - <<<'{"op": "cancel", "since": "1d", "until": "2d"}'
    contains "$output" "is later than 'until'"
}

@test "WHEN: a step's number must be Unix seconds, and not an age" {
    run -2 cgsched apply - <<<'{"op": "cancel", "since": 3600}'
    contains "$output" "since: 3600 would be Unix seconds"
    run -2 cgsched apply - <<<'{"op": "cancel", "all": true, "until": null}'
    contains "$output" "without this filter"
}

@test "a task's time is its end, or else its submit, and both bounds are included" {
    make_history
    equal "$(listed --since "$END_3")" 1,3,4
    equal "$(listed --until "$END_3")" 2,3
    equal "$(listed --since "$END_1" --until "$END_1")" 1
    equal "$(listed --since "$SUBMIT_4" --until "$SUBMIT_4")" 4
    equal "$(listed --since "$END_3" --state 'done' 2-4)" 3
    equal "$(listed --since 1d)" 1,2,3,4
    equal "$(listed --until 1d)" ""
    crash_daemon
    equal "$(listed --since "$END_3" --until "$END_1")" 1,3
}

@test "the tasks of a sweep are selected one by one" {
    cgsched submit --hold --array 1-6 true
    cgsched cancel 2,5
    equal "$(listed --since "@$(field 2 ended_at)")" 2,5
    equal "$(listed --until "@$(field 1 submitted_at)")" 1,3,4,6
}

@test "the commands that read keep the filters" {
    make_history
    local period=(--since "$END_3" --until "$END_1")
    equal "$(cgsched list "${period[@]}" | awk 'NR > 1 { print $1 }' | xargs)" "1 3"
    equal "$(cgsched list --csv "${period[@]}" | cut -d, -f1 | xargs)" "id 1 3"
    cgsched wait --timeout "${PATIENCE}s" "${period[@]}"
    equal "$(cgsched fetch "${period[@]}" | xargs)" "1 3"
    equal "$(cgsched fetch --until "$END_2" 1-3)" 2
    equal "$(cgsched logs --no-prefix "${period[@]}" | xargs)" "out 1 out 3"
    equal "$(cgsched logs --follow --until "$END_2")" "out 2"
    equal "$(cgsched dag --json "${period[@]}" | jq -c keys)" '["1","3"]'
    equal "$(cgsched report --json "${period[@]}" | jq -c '[.counts.done, .runs[].id]')" "[2,1,3]"
}

@test "fetch keeps a task whose end takes it out of the period" {
    cgsched wait "$(cgsched submit --shell 'echo 1 >$CGSCHED_RESULT')"
    cgsched submit --hold --shell 'echo 2 >$CGSCHED_RESULT'
    cgsched submit --hold true
    background sh -c "exec cgsched fetch --until @$(field 2 submitted_at) >fetched"
    wait_for_file fetched
    cgsched resume 2
    exit_code_is "$!" 0
    equal "$(xargs <fetched)" "1 2"
}

@test "the commands that change tasks keep the filters" {
    make_history
    cgsched submit --hold true
    cgsched submit --hold true
    equal "$(cgsched set --priority 3 --until "$SUBMIT_4" --state paused)" 4
    equal "$(cgsched apply - <<<"{\"op\": \"cancel\", \"since\": $(field 6 submitted_at)}")" 6
    cgsched apply - <<<'{"op": "cancel", "until": "1h"}'
    cgsched cancel --until "$SUBMIT_4"
    equal "$(listed --state paused)" 5
    equal "$(cgsched clean --until "$END_3")" 2-3
    equal "$(listed --all)" 1,4,5,6
}
