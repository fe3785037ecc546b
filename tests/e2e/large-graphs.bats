#!/usr/bin/env bats
# `dag` and `report` of graphs that take many pages and requests to read.

load helpers

# steps COUNT FILTER: applies a held task for each number from 1, with the keys that jq makes of it.
steps() {
    jq -nc "range(1; $1 + 1) | {argv: [\"true\"], hold: true} + ($2)" | cgsched apply - >/dev/null
}

edges() {
    cgsched dag --dot "$@" | grep -e '->' | tr -d ' ;'
}

@test "a sweep after many tasks has an edge from each" {
    steps 1200 '{}'
    cgsched submit --array 1-1200 --after 1-1000 --after-any "$(seq -s, 1002 2 1200)" -- echo {}
    equal "$(edges | grep -c '>1201$')" 1000
    equal "$(edges | grep -c '>1201.*any')" 100
    contains "$(cgsched dag 7 | tr -s ' ')" "1201-2400 1200 waiting echo"
    contains "$(cgsched dag 7)" "after 1-1000, after any end of 1002,1004,"
}

@test "the sources of --after-each are all drawn, also beside many of --after" {
    steps 1500 '{}'
    cgsched submit --array 1-600 --after 1-300 --after-each "$(seq -s, 302 2 1500)" true
    equal "$(edges)" "$({ seq 300 && seq 302 2 1500; } | sed 's/$/->1501/')"
}

@test "a selection is followed along a chain that is woven into another" {
    steps 3000 '{label: "t\(.)"} + if . > 2 then {after: "t\(. - 2)"} else {} end'
    equal "$(cgsched dag --json 1 | jq -r 'keys_unsorted[]')" "$(seq 1 2 3000)"
    equal "$(edges 2000)" "$(seq 2000 2 2998 | awk '{ print $1 "->" $1 + 2 }')"
}

@test "a selection is followed across tasks that have nothing to do with it" {
    steps 2 '{}'
    cgsched submit --hold --array 1-5000 true
    cgsched submit --after 1 true
    cgsched submit --hold --array 1-5000 true
    cgsched submit --after 2,5003 true
    equal "$(cgsched dag --json 1 | jq -c .)" '{"1":[5003],"5003":[10004],"10004":[]}'
}

@test "each of many sweeps is labelled by its submit" {
    steps 2400 'if . % 2 == 0 then {array: "1-5", replace: "{}", name: "s\(.)-{}"} else {} end'
    equal "$(cgsched dag | grep -o 's[0-9]*-{}')" "$(seq -f 's%g-{}' 2 2 2400)"
}

@test "the critical path leads through the longest of a sweep's many prerequisites" {
    cgsched submit --array 1-300 true
    cgsched submit --after 1-300 true
    cgsched submit --array 1-40 --after 1-301 true
    cgsched wait --all
    equal "$(cgsched report --json | jq -c '.critical_path.ids | [length, .[1], .[2] > 301]')" '[3,301,true]'
}
