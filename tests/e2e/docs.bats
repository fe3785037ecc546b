#!/usr/bin/env bats
# The Markdown pages: their links, the source paths that they name, and the guides' first examples.
# shellcheck disable=SC2016

load helpers

check_references() {
    python3 "$BATS_TEST_DIRNAME/check-references.py" "$@"
}

@test "every link, anchor and source path in the Markdown pages exists" {
    check_references "$SOURCE_ROOT"
}

@test "a broken link, anchor or source path is reported" {
    mkdir -p docs/guides lib
    touch lib/here.c
    printf '%s\n' '# A `--flag`, [x]' '```sh' '# Code' '```' >docs/guides/page.md
    printf '%s\n' '[good](docs/guides/page.md#a---flag-x) `lib/here.c` `lib/*.c`' \
        '[bad](gone.md) [bad](docs/guides/page.md#code) `lib/gone.c`' >README.md
    run -1 check_references .
    equal "$output" 'README.md: no such file: gone.md
README.md: no such heading: docs/guides/page.md#code
README.md: no such path: lib/gone.c'
}

# first_example GUIDE: runs the first `sh` block of that guide, and stops at a command that fails.
first_example() {
    sed -n '/^```sh$/,/^```$/{/^```$/q; /^```/!p}' "$SOURCE_ROOT/docs/guides/$1.md" >"$1.sh"
    [[ -s $1.sh ]] && timeout "$PATIENCE" bash -e "$1.sh" 3>&-
}

@test "the first examples of the guides to sweeps, scripts and other tools run" {
    run -0 first_example sweeps
    contains "$output" 'training with 0.01 and 2'
    run -0 first_example coming-from
    equal "$output" $'1\n2\n3'
    equal "$(first_example parallel | tail -n 1)" 'photos/b.png becomes b.jpg'
    equal "$(first_example comparing | awk '{ print $NF }' | xargs)" 'product 12 9 8'
    first_example scripts
    equal "$(<sorted.txt)" $'1\n2\n3'
    equal "$(<logs/head_2.out)" "$(head -n 2 /etc/passwd)"
}

@test "the first examples of the guides to graphs, results and actors run" {
    first_example graphs
    cgsched wait 1-4
    equal "$(outcome 3), $(cgsched logs 4)" 'cancelled skipped, cleaning up'
    run -0 first_example results
    equal "$output" $'apple\npear'
    run -0 first_example actors
    contains "$output" $'21\n42\none\ntwo'
}

@test "the first examples of the guides to logs, cancellation and watching run" {
    run -0 first_example logs
    contains "$output" 'no data'
    first_example cancellation
    equal "$(outcome 2)" 'cancelled cancel'
    first_example watching
    [[ -s report.html ]]
}

@test "the README's first tasks run" {
    awk '/^export PATH/ { inside = 1; next } inside && /^```/ { exit } inside' "$SOURCE_ROOT/README.md" >readme.sh
    run -0 timeout "$PATIENCE" bash -e readme.sh 3>&-
    contains "$output" $'2: training at 0.1\n3: training at 0.01'
}

@test "the first example of the guide to accounting runs" {
    run -0 first_example accounting
    contains "$output" "$(id -un)"
    contains "$(<may.csv)" group,tasks,
}

@test "the first example of the guide to queues runs" {
    run -0 first_example queues
    contains "$output" '2 tasks'
    cgsched wait --queue downloads
}

@test "the first example of the guide to measuring runs" {
    run -0 first_example measuring
    contains "$output" 'next time  --'
}

@test "the first example of the guide to learning runs" {
    run -0 first_example learning
    contains "$output" 'of memory, '
}

@test "the first examples of the guides to limits, sessions and srun run" {
    first_example resources
    equal "$(field 1 limits.memory)" $((400 << 20))
    first_example sessions
    equal "$(field 2 name) $(field 2 state)" 'alloc cancelled'
    run -0 first_example slurm-steps
    contains "$output" '2: rank 2 of 3'
}
