#!/usr/bin/env bats
# The file of `apply`: its limits, and keys that could be ignored or misread.
# shellcheck disable=SC2016,SC2154

load helpers

# refuses TEXT STEP
refuses() {
    run -2 cgsched apply - <<<"$2"
    contains "$output" "$1"
}

# warns TEXT STEP
warns() {
    run -0 cgsched apply --dry-run - <<<"$2"
    contains "$output" "stdin, line 1: $1"
}

@test "a file past a limit is refused before any scheduler is asked" {
    run -2 cgsched apply - < <(yes '{"argv": ["true"]}' | head -c 150M)
    contains "$output" "stdin is too large: the limit is 64M"
    run -2 cgsched apply - < <(yes '{}' | head -n 200001)
    contains "$output" "line 200001: too many steps: the limit is 200000"
    test ! -e "$CGSCHED_DIR"
}

@test "numbers among words keep their spelling, and a umask with a zero is octal" {
    cgsched apply - <<<'{"cpus": 0.5, "name": "1.5 \" 2.5", "umask": "027", "env": {"V": 1E-3},
        "argv": ["sh", "-c", "echo $V $* $(umask)", "sh", 3.10, -7, 0.12345678901234567890]}'
    cgsched wait last
    equal "$(cgsched logs last)" "1E-3 3.10 -7 0.12345678901234567890 0027"
}

@test "no ids select no task, and null is no filter" {
    cgsched submit --hold true
    equal "$(cgsched apply - <<<'{"op": "cancel", "ids": [], "state": "paused"}')" -
    refuses "name: null would select tasks without this filter" '{"op": "cancel", "name": null, "state": "paused"}'
    state_is 1 paused
}

@test "a key that would be ignored or misread is refused" {
    refuses "the sweep has no rows" '{"argv": ["echo", "{}"], "rows": []}'
    refuses "row 1 has 3 values, but 'columns' names 2" '{"argv": ["echo"], "columns": ["a", "b"], "rows": [[1, 2, 3], [4]]}'
    refuses "'retry_delay' and 'retry-delay' are one option" '{"argv": ["true"], "retry-delay": 1, "retry_delay": 2}'
    refuses "'partition' is for Slurm" '{"argv": ["true"], "partition": "gpu", "on": "local"}'
    refuses "cannot have a terminal" '{"argv": ["true"], "terminal": true}'
    refuses "replace: only an array" '{"argv": ["true"], "replace": "@"}'
    equal "$(cgsched list --json)" "[]"
}

@test "a step gets the warnings of a submit" {
    warns "the sweep has no {lrr}" '{"argv": ["echo", "{lrr}"], "columns": ["lr"], "rows": [1]}'
    warns "{} is left as it is in --group" '{"argv": ["echo", "{}"], "array": "1", "group": "g{}"}'
    warns "begin: 3600 is a time in Unix seconds" '{"argv": ["true"], "begin": 3600}'
    warns "umask: 22 is decimal" '{"argv": ["true"], "umask": 22}'
}
