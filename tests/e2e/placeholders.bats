#!/usr/bin/env bats
# A sweep's placeholders and flags do what they seem to, or the user is told.
# tests/unit/shell-values.c tests placeholders at each position in a shell line.
# shellcheck disable=SC2016,SC2154

load helpers
load sweep-helpers

@test "-I picks another placeholder, and leaves {} and the current folder alone" {
    mkdir -p a_b/in
    cd a_b
    touch in/file
    is_silent -I _ --each - -- find _ -type f -exec echo '{}' ';' <<<in
    cgsched submit -I _ --each - -n 'n_' -- find _ -type f -exec echo '{}' ';' <<<in
    cgsched submit --replace IDX --array 7 --shell 'echo IDX {}'
    cgsched submit -I @ --each - --grid x=1 --shell 'echo "@" {x}' <<<'a  b'
    cgsched apply - <<<'{"argv": ["echo", "_", "{}"], "array": "3", "replace": "_"}'
    cgsched wait --all
    equal "$(cgsched logs --no-prefix --all)" $'in/file\n7 {}\na  b 1\n3 {}'
    equal "$(field 1 name)" nin

    warns "-I @@" --each - -- find '{}' -exec echo '{}' ';' <<<in
    warns "it does not use @" -I @ --array 1-2 -- echo '{}'
    refuses "-I needs --each or --array" -I @ --grid x=1 -- echo @
}

@test "a value is the same text in a here-document, and across the words of a line" {
    cgsched submit --grid 'v=a b' --shell $'cat <<EOF\nname={v}\nEOF\ncat <<"EOF"\nname={v}\nEOF'
    cgsched submit --grid 'v=a  b' --shell -- echo '"x' '{v}"'
    cgsched submit --array 2 --shell 'x=a; echo $x{} {}>&1 $(({} * 2))'
    cgsched wait --all
    equal "$(cgsched logs --no-prefix --all)" $'name=a b\nname=a b\nx a  b\na2 2 4'
}

@test "a line that cannot keep a value as it is, is refused" {
    refuses "the value '0.5' as it is: {v} stands in arithmetic" --grid v=1,0.5 --shell 'echo $(({v}))'
    refuses "the value 'EOF' as it is" --grid v=a,EOF --shell $'cat <<"EOF"\n{v}\nEOF'
    refuses "{} stands right after a $" --array 1 --shell 'echo ${}'
    test ! -e "$CGSCHED_DIR"
}

@test "a value that a second shell would read as code gets a warning" {
    warns "the value 'a;b' goes into a script" --grid 'v=a,a;b' -- sh -ec 'echo {v}'
    warns "the value 'a b' goes into a script" --grid 'v=a b' --shell "trap 'rm {v}' EXIT"
    warns "the value 'a b' goes into a script" --grid 'v=a b' --shell 'nice bash -c "echo {v}"'
    is_silent --grid 'v=a b' -- sh -c 'echo "$1"' sh '{v}'
    is_silent --grid v=a,b -- sh -c 'echo {v}'
}

@test "a placeholder that will have no effect gets a warning" {
    printf 'x,learning rate\n1,2\n' >table.csv
    echo line >lines
    warns "did you mean {learning rate}?" --table table.csv -- echo '{x}' '{learnng rate}'
    warns "{größe} is left as it is" --table table.csv -- echo '{x}' '{größe}'
    warns "{x:03d} is left as it is: did you mean {x}?" --grid x=1 -- echo '{x}' '{x:03d}'
    warns "{} is left as it is: the sweep has {x}" --grid x=1 -o 'out{}' -- echo '{x}'
    warns "{name} is left as it is: the sweep has {}" --array 1 -- echo '{name}'
    warns "{name} is left as it is: the sweep has {}" --each lines -- echo '{}' '{name}'
    warns "{{x}} gives the value between braces" --grid x=1 -- echo '{{x}}'
    warns '$lr is a variable, and is not set' --grid lr=1 --shell 'echo {lr} ${lr}'
    for name in . / // /. 1 2/; do
        warns "{$name} is left as it is: the sweep has {x}" --grid x=1 -- echo '{x}' "{$name}"
    done
    for flag in --group --notify; do
        warns "{x} is left as it is in $flag" --grid x=1 "$flag" 'a{x}' -- echo '{x}'
    done
    warns "{x} is left as it is in --grid" --grid x=1 --grid 'y=a{x}' -- echo '{x}' '{y}'
    warns "no placeholder uses --grid y=1-3, so it repeats each command 3 times" --grid x=1 --grid y=1-3 -- echo '{x}'
    warns "{} in --name is the whole shell line" --commands lines --name '{}'
    warns "{} is left as it is in the lines" --commands - <<<'gzip {}'
    warns "this is no sweep" -o 'out{}' -- true
    warns "this is no sweep" -- echo '{}'
}

@test "braces of other programs get no warning" {
    is_silent --array 1 -- awk '{print}' '{print $1}' '{ n++ }' '[0-9]{2}' '%{http_code}' '{"a": 1}'
    is_silent --grid x=1 --bash 'x={x}; { echo ${HOME} "$x" {a,b}; }; find . -exec ls {} +'
    is_silent -- find . -exec ls '{}' +
    is_silent --grid x=1,2 -o 'out%a' -- true
}

@test "no flag of a sweep is accepted and then ignored" {
    echo a >file
    refuses "--array is given twice" -a 1 -a 2 -- true
    refuses "--separator is given twice" --table file --separator , --separator ';' -- true
    refuses "--encoding is given twice" --each file --encoding latin1 --encoding utf-8 -- true
    refuses "--replace is given twice" --each file -I @ -I % -- true
    refuses "--each and --table cannot both read stdin" --each - --table - -- true <file
    refuses "--encoding needs" --grid x=1 --encoding latin1 -- true
    refuses "--encoding cannot be combined with -0" -0 --each file --encoding latin1 -- true
    refuses "a step without a range" --array 1:5 -- true
    warns "%2 in --array has no effect: --max-running 3 holds" --array 1-9%2 --max-running 3 -- true
    warns "the index 3 is given more than once" --array 1-5,3 -- true
    warns "no leading zeros" --array 01-10 -- true
    is_silent --array 0,2-8:2,1%2 --max-running 2 -- true
}

@test "a value of a grid that may be misread gets a warning" {
    for value in -5-5 -3--1 0.1-0.5:0.1 1e-3-1e-1 1..5 1:5 2031-01-01..2031-01-05; do
        warns "'$value' is one value" --grid "x=$value" -- echo '{x}'
    done
    warns "' 3-5' is passed on with its spaces" --grid 'x=1, 3-5' -- echo '{x}'
    warns "'[1' is passed on with its bracket" --grid 'x=[1,2]' -- echo '{x}'
    warns "the value '20' more than once" --grid x=10-20,20-30 -- echo '{x}'
    warns "not only those that are dates" --grid x=20310130-20310202 -- echo '{x}'
    refuses "only the end of the range '1-010' has leading zeros" --grid x=1-010 -- echo '{x}'
    is_silent --grid 'x=-1,1e-3,007,2031-01-05,16:9,a b,0.1\-0.5,../a' -- echo '{x}'
    equal "$output" "$(printf 'echo %s\n' -1 1e-3 007 2031-01-05 16:9 "'a b'" 0.1-0.5 ../a)"
}
