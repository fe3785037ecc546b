#!/usr/bin/env bats
# Sweeps, and the files that they are read from.
# shellcheck disable=SC2016,SC2154

load helpers
load sweep-helpers

bad_table() {
    printf '%b' "$1" >table.csv
    run -2 cgsched submit --table table.csv -- echo '{lr}' '{name}'
    contains "$output" "$2"
    test ! -e "$CGSCHED_DIR"
}

@test "an array's index is in {} and the environment, and other braces survive" {
    equal "$(cgsched submit -a 0-20:10%1 -n 'n{}' -o 'out{}' --shell 'echo {} $CGSCHED_INDEX | awk "{print}"')" 1-3
    cgsched wait last
    equal "$(cat out0 out10 out20)" $'0 0\n10 10\n20 20'
    equal "$(field 3 name) $(cgsched logs 3)" "n20 20 20"
}

@test "a value is one argument, and stays text under --shell" {
    printf '%s\n' 'a  b' '$(touch hit)' "it's" '"; touch hit; "' '*' >values
    cgsched submit --each values -- printf '%s\n' '{}'
    cgsched submit --each values --shell "printf '%s\n' {}"
    cgsched submit --each - --shell "printf '%s\n' \"{}\"" <values
    cgsched wait --all
    equal "$(cgsched logs --no-prefix --all)" "$(cat values values values)"
    test ! -e hit
}

@test "lines are read as people save them" {
    for contents in 'a b\nc\n' 'a b\r\nc\r\n' 'a b\rc' '\xef\xbb\xbfa b\n\n \nc' '\xff\xfea\0 \0b\0\r\0\n\0c\0'; do
        printf '%b' "$contents" >lines
        equal "$(commands --each lines -- echo '{}')" "a b|c|"
    done
}

@test "-0 takes names with newlines, and is suggested" {
    printf 'first\nname\0second name\0' >names
    equal "$(commands -0 --each names -- echo '{}')" $'first\nname|second name|'
    run -2 cgsched submit --each names -- echo '{}'
    contains "$output" "-0"
}

@test "--commands runs each line in a shell" {
    printf 'echo a | tr a b\r\n\r\necho {}; exit 2\r\n' >script
    equal "$(cgsched submit --commands script)" 1-2
    run -1 cgsched wait last
    equal "$(cgsched logs last)" $'1: b\n2: {}'
}

@test "tables are read as people save them" {
    for contents in \
        'lr,name\n0.1,a b\n2,c\n' \
        '\xef\xbb\xbfLR;Name\r\n0.1;a b\r\n;\r\n2;c' \
        'name\tx\tlr\na b\t\t0.1\nc\t1,2\t2\n' \
        'My "best" runs, May, 2031\n\n"lr","name",,\n"0.1","a b",,\n\n2, c,,\n' \
        'sep=;\nlr;name\n0.1;a b\n2;c\n' \
        ',lr,name\n0,0.1,a b\n,lr,name\n1,2,c\n'; do
        equal "$(table "$contents")" "0.1 a b|2 c|"
    done
    equal "$(table 'lr,name\n1,"x, ""y""\nz"\n')" $'1 x, "y"\nz|'
    printf 'Batch Size\n32\n' >table.csv
    equal "$(commands --table table.csv -- echo '{batch_size}')" "32|"
}

@test "a table that is ambiguous names the line, and queues nothing" {
    bad_table 'lr,name\n1,a\n0,5,b\n' "line 3: 3 values, but the header has 2"
    bad_table 'title\n\nlr,name\n1,"a\nb"\n2\n' "line 6: 1 value, but"
    bad_table 'lr,name\n1,"a\n2,b\n' 'line 2: a " is never closed'
    bad_table 'lr,name\n1,5" disk\n' 'line 2: a " stands inside'
    bad_table 'lr,name,LR\n1,a,2\n' "line 1: two columns are named"
    bad_table 'name,lr\na,1\nb,2\nTotal,3\n' "line 4: the last row looks like"
    bad_table '0.1,a\n2,c\n' "has no {lr}"
    bad_table 'lr,name\n' "no rows"
    bad_table '' "empty"
}

@test "a doubtful value or an unknown column gets a warning" {
    run -0 --separate-stderr table 'lr;name\n1;a\n0,5;b\n'
    contains "$stderr" "line 3: a number has a decimal comma"
    run -0 --separate-stderr table 'lr,name\n[m/s],-\n1,a\n'
    contains "$stderr" "line 2: this may be a row of units"
    run -0 --separate-stderr table 'lr\n1\n'
    contains "$stderr" "{name} is left as it is"
    run -0 --separate-stderr cgsched submit --dry-run --grid lr=1 --grid seed=1 -- echo '{lr}' '{sede}'
    contains "$stderr" "did you mean {seed}"
}

@test "a grid is every combination, also with a file" {
    equal "$(commands --grid lr=0.1,1e-3 --grid seed=09-10 -- echo '{lr}' '{seed}')" \
        "0.1 09|0.1 10|1e-3 09|1e-3 10|"
    equal "$(commands --each - --grid 'x=a\,b,2\-1,0-10:10' -- echo '{}/{x}' <<<f)" "f/a,b|f/2-1|f/0|f/10|"
    run -2 cgsched submit --grid a=1-3000 --grid b=1-3000 -- echo '{a}'
    contains "$output" "9000000 tasks are too many"
    equal "$(cgsched list --json)" "[]"
}

@test "a large sweep arrives whole" {
    equal "$(seq 100001 130000 | cgsched submit --hold --each - -- echo '{}')" 1-30000
    equal "$(field 30000 'argv[1]')" 130000
}

@test "list --csv has the parameters and outcomes, and no formulas" {
    printf '%s\n' 'x,state' '-0.5,"a,b"' '=1+1,@c' >table.csv
    cgsched submit --table table.csv -- sh -c 'test "$0" = -0.5' '{x}'
    run -1 cgsched wait last
    cgsched list --csv >out.csv
    run -0 python3 -c 'import csv
for r in csv.DictReader(open("out.csv")): print(r["id"], r["x"], r["{state}"], r["state"], r["exit_code"])'
    equal "$output" $'1 -0.5 a,b done 0\n2 \'=1+1 \'@c failed 1'

    cgsched submit --hold --grid y=7 --grid x=8 echo '{x}{y}'
    equal "$(cgsched list --csv 1,3 | sed 's/"a,b"/ab/' | cut -d, -f1,5-8 | xargs)" \
        'id,x,{state},y,state 1,-0.5,ab,,done 3,8,,7,paused'
}

@test "apply reads JSON lines as people save them, and names a bad one" {
    printf '\xef\xbb\xbf{"label": "a", "argv": ["true"]}\r\n\r\n{"argv": ["sleep", 0], "after_any": ["a"]}' >plan
    equal "$(cgsched apply plan)" $'1 a\n2'
    jq -n '[{argv: ["true"], label: "b"}, {argv: ["sh", "-c", "echo $A"], after: "b", env: {A: 5}}]' |
        cgsched apply -
    cgsched wait --all
    equal "$(cgsched logs 4)" 5

    run -2 cgsched apply - <<<$'{"argv": ["true"]}\n\n{"argv": ["true"], "afer": 1}'
    contains "$output" "line 3: unknown option 'afer': did you mean 'after'"
    run -2 cgsched apply - <<<$'{"argv": ["true"]}\n{"argv": ["true"\n'
    contains "$output" "line 2: this step is not valid JSON"
    equal "$(cgsched list --json | jq length)" 4
}

@test "braces in the caller's own folder are no placeholders" {
    mkdir -p 'a{}b/7'
    cd 'a{}b'
    cgsched submit --array 7 -- pwd
    cgsched submit --array 7 --cwd '{}' -- pwd
    cgsched wait 1,2
    equal "$(cgsched logs 1) $(cgsched logs 2)" "$(pwd -P) $(pwd -P)/7"
}
