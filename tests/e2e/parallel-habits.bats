#!/usr/bin/env bats
# Placeholders for paths, numbers and slots, batches, and submit --wait. tests/contrib/parallel.bats
# compares their output with GNU parallel's.
# shellcheck disable=SC2016,SC2154 # tasks expand their own scripts; run sets $stderr

load helpers
load sweep-helpers

@test "a command that has its own use for {1}, {.} or {#} keeps them" {
    echo a/b.c >lines
    equal "$(commands --each lines -- echo '{1}' '{1/}')" 'a/b.c b.c|'
    equal "$(commands --each lines -- python3 -c '"{0}{1}".format' {})" '-c "{0}{1}".format a/b.c|'
    equal "$(commands --each lines --each lines -- grep '[0-9]{2}' '{2}' '${#}')" '[0-9]{2} a/b.c ${#}|'
    equal "$(commands --each lines -I @@ -- echo @@ '{.}' '{#}')" 'a/b.c {.} {#}|'
    equal "$(commands --grid d=x --shell 'ls {d} | parallel mv {} {#}{.}')" '-c ls x | parallel mv {} {#}{.}|'
    equal "$(commands --each lines -- echo --mode parallel '{/}')" '--mode parallel b.c|'
    is_silent --array 1 -- parallel echo '{#}' '{%}' ::: a
    warns "{.} is left as it is: with -I" --each lines -I @@ -- echo @@ '{.}'
    for line in 'time /usr/bin/parallel' 'for i in 1; do A=1 env_parallel' "sh -c 'parallel"; do
        equal "$(commands --each lines --shell "$line {.}")" "-c $line {.}|"
    done
    equal "$(commands --each lines -- ./parallel '{.}')" 'a/b|'
    warns "meant for parallel" --each lines --shell 'xargs ls | timeout 5 parallel echo {.}'
    warns "meant for fd" --each lines -- fd . {} -x echo '{/}'
    warns "{2} gets one of the values of {}" --each lines --batch 2 -- grep -E 'a{2}' {}
}

@test "tasks keep such text as the dry run does, also after a restart" {
    mkdir -p bin a '{}'
    printf '#!/bin/sh\necho "$@"\n' >bin/parallel
    chmod +x bin/parallel
    echo a >lines
    echo lines >files
    cgsched submit --hold --each lines -- echo '{0}{1}' {}
    cgsched submit --hold --each lines -e V={} -- echo 'x{1}'
    cgsched submit --hold --each lines --cwd {} -- echo 'y{1}'
    cgsched submit --hold --each files --stdin {} -- echo 'z{1}'
    cgsched submit --hold --each lines -- bin/parallel {} '{.}' '{#}' '{%}'
    (cd '{}' && cgsched submit --hold --each ../lines -- echo '{1}' '{#}')
    cgsched stop
    cgsched resume 1-6
    cgsched wait 1-6
    equal "$(cgsched logs --no-prefix 1-6 | xargs -d '\n')" '{0}{1} a x{1} y{1} z{1} a {.} {#} {%} a 1'
    equal "$(commands --each lines -e A=1 -e V={} -- echo 'x{1}')" 'x{1}|'
}

@test "lists that cannot be combined as asked are refused or warned of" {
    seq 3 >three
    seq 2 >two
    printf 'size,n\n1,2\n3,4\n' >named
    warns "--each two has only 2 of 3 values" --link --each three --each two -- echo {}
    warns "{3} is left as it is" --each three --each two -- echo '{1}' '{2}' '{3}'
    warns "this may be a header" --table named --no-header -- echo '{1}'
    refuses "add --no-header" --table - -- echo '{1}' <<<$'a,b\nc,d'
    warns "add --no-header" --table three -- echo '{1}'
    warns "value 2 has a line end in it" --delimiter , --each - -- echo {} <<<$'a,\nb'
    equal "$(commands --delimiter , --each - -- echo {} <<<$'a,,b,\n\n')" 'a||b|'
    cgsched actor start cat -- cat
    run -2 cgsched call --each three --each two cat
    contains "$output" 'give --each once'
    refuses "--link needs two" --link --each two -- echo {}
    refuses "--batch needs" --batch 2 --array 1-4 -- echo {}
    refuses "must be a word by itself" --batch 2 --each three --shell 'rm {}.bak'
    refuses "{%} is known only once a task starts" --each two -o 'log{%}' -- echo {}
    refuses "never return" --wait --every 1d -- true
    refuses "--prefix needs --wait" --each two --prefix {} -- echo {}
    refuses "--prefix cannot have {%}" --each two --wait --prefix '{%}' -- echo {}
    equal "$(printf 'a\n\nc\n' | commands --link --each - --each three -- echo '{2}={1}')" '1=a|2=|3=c|'
}

@test "no two running tasks of a sweep have one slot, also after a crash" {
    settings '[general]' 'cpus = 3'
    cgsched submit -a 1-6 -e 'SLOT={%}' --shell \
        'mkdir slot{%} && echo $SLOT >has{#} && until [ -e go{#} -o -e go ]; do sleep 0.02; done; rmdir slot$SLOT'
    wait_for_file has1 && wait_for_file has2 && wait_for_file has3
    crash_daemon
    touch go2
    cgsched wait 2
    wait_for_file has4
    equal "$(<has4)" "$(<has2)"
    touch go
    cgsched wait 1-6
    equal "$(sort -u has? | xargs)" '1 2 3'
}

@test "batches reach apply and D-Bus, declared files, and a shell line unchanged" {
    echo '{"rows": ["a.x", "$(b) c.y", "d"], "batch": 2, "shell": true, "argv": ["printf \"<%s>\" {.} {#}"]}' |
        cgsched apply -
    busctl --address="unix:path=$(cgsched info --json | jq -r .socket)" call org.cgsched.Scheduler1 \
        /org/cgsched/Scheduler1 org.cgsched.Scheduler1 Submit 'a{sv}' 5 argv as 3 /bin/echo '{2}' '{1/}' \
        columns as 2 '' '' rows as 2 p/q r batch t 1 cwd s "$PWD"
    cgsched wait 1-3
    equal "$(cgsched logs --no-prefix 1-3)" '<a><$(b) c><1><d><2>r q'

    # The last batch has no {2}, so it has no program.
    run -1 cgsched submit --wait --grid v=1 --each - --batch 2 -- '{2}' '{1}' '{v}' <<<$'1\ntrue\ntrue'
    equal "$(cgsched list --json last | jq -c 'map([.state, .argv[0]])')" '[["done","true"],["failed",""]]'

    touch 'x y' z
    for _ in 1 2; do
        printf 'x y\nz\n' | cgsched submit --wait --each - --batch 2 --reads {} --shell 'cat {} >>runs; echo >>runs'
    done
    echo changed >z
    printf 'x y\nz\n' | cgsched submit --wait --each - --batch 2 --reads {} --shell 'cat {} >>runs; echo >>runs'
    equal "$(<runs)" $'\nchanged'
}

@test "submit --wait prints each output whole, in order and early, and exits as wait does" {
    settings '[general]' 'cpus = 3'
    background cgsched submit --wait -a 1-3 --shell \
        'printf {}a; [ {} != 2 ] || until [ -e go ]; do sleep 0.02; done; printf "\000{}b"; echo e{} >&2; [ {} != 3 ]' \
        >out 2>err
    pid=$!
    wait_for_file out
    wait_for_state 3 failed
    equal "$(tr '\0' _ <out)" 1a_1b
    crash_daemon
    touch go
    exit_code_is "$pid" 1
    equal "$(tr '\0' _ <out)" 1a_1b2a_2b3a_3b
    contains "$(<err)" $'e1\ne2\ne3\ncgsched: task 3 failed'

    cgsched submit --wait --grid v=b --key 'k{v}' -- echo '{v}'
    equal "$(cgsched submit --wait --grid v=a,b,c --key 'k{v}' --prefix '{v}' -- echo '{v}' | xargs)" 'a a b b c c'
    equal "$(cgsched submit --wait -o file -- echo quiet)$(<file)" quiet
    equal "$(cgsched run -c 3 -- cgsched submit --wait -c 3 -- echo nested)" nested
    for command in 'submit --wait echo lost' 'logs -f last' 'submit --dry-run -a 1-9999 echo {}'; do
        run -125 sh -c "cgsched $command >/dev/full"
        contains "$output" 'cannot write the output: No space left on device'
    done
}

@test "submit --wait fails if log-size has dropped a part of the output" {
    settings 'log-size = 64K'
    run -125 --separate-stderr cgsched submit --wait -t 60s --shell \
        'seq 100000; until [ $(stat -L -c %b /proc/$$/fd/1) -lt 400 ]; do sleep 0.02; done'
    contains "$stderr" 'by the setting log-size'
    equal "${lines[-1]}" 100000
}

@test "submit --help has the common options first, and each option once" {
    run -0 cgsched submit --help
    equal "$(grep -E '^[A-Z].*:$' <<<"$output" | head -n 2 | xargs)" 'Examples: Common options:'
    equal "$(sed -n '/^Common/,/^$/p' <<<"$output" | grep -cE '^  (-.,|   ) --')" 12
    equal "$(grep -oE '^  (-.,|   ) --[a-z-]+' <<<"$output" | sort | uniq -d)" ''
}
