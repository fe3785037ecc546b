#!/usr/bin/env bats
# GNU parallel's habits: each case runs the real parallel and its equivalent, which must print the
# same. docs/guides/parallel.md has the equivalents.
# shellcheck disable=SC2016 # the cases are shell lines

load ../e2e/helpers

setup() {
    scheduler_setup
    settings '[general]' 'cpus = 2'
    export HOME=$BATS_TEST_TMPDIR PARALLEL='--will-cite --keep-order' PARALLEL_SHELL=/bin/bash
    printf '%s\n' red 'dark green' "it's" >colours
    printf '%s\n' 1 2 >sizes
    printf '%s\n' x y z >axes
    seq 7 >seven
    printf '%s\n' in/run.2/a.tar.gz 'my dir/b c.txt' plain v1.0/plain .hidden d/.rc /root.x / \
        end/ a//b.c dot. ../up.x '$(false);*.é' >paths
}

submit() {
    cgsched submit --wait "$@"
}

# same PARALLEL_LINE CGSCHED_LINE
same() {
    eval "$1" >expected
    eval "$2" >actual
    [[ -s expected ]] && diff expected actual && return
    printf 'differs: %s\n' "$1" >&2
    return 1
}

@test "one list: from a file, stdin, words, numbers, or with a delimiter" {
    same 'parallel -a colours echo' 'submit --each colours echo {}'
    same 'parallel echo <colours' 'submit --each - echo {} <colours'
    same 'parallel echo ::: a b c' 'submit --grid v=a,b,c echo {v}'
    same 'parallel echo ::: {3..6}' 'submit -a 3-6 echo {}'
    same 'parallel -N0 echo hi ::: 1 2 3' 'submit -a 1-3 echo hi'
    same 'printf "a b:c::d" | parallel -d : echo =={}' 'printf "a b:c::d" | submit --delimiter : --each - echo =={}'
    same 'printf "a--b-c--" | parallel -d -- echo' 'printf "a--b-c--" | submit --delimiter=-- --each - echo {}'
    same 'printf "a\nb\0c\0" | parallel -0 echo' 'printf "a\nb\0c\0" | submit -0 --each - echo {}'
    same 'printf "a\n\nb\n" | parallel echo =={}' 'printf "a\n\nb\n" | submit --delimiter "\n" --each - echo =={}'
    same 'printf "a\n\nb\n" | parallel --no-run-if-empty echo' 'printf "a\n\nb\n" | submit --each - echo {}'
    same 'parallel -E 4 echo <seven' 'sed /^4$/Q seven | submit --each - echo {}'
    same 'parallel --trim lr echo ={}= ::: " a "' 'echo " a " | submit --table - --no-header echo ={}='
}

@test "several lists: every combination, side by side, and both" {
    same 'parallel -a colours -a sizes echo' 'submit --each colours --each sizes echo {}'
    same 'parallel echo {2}/{1} :::: - sizes <colours' 'submit --each - --each sizes echo {2}/{1} <colours'
    same 'parallel echo {-1} {-3} {2} :::: colours sizes axes' \
        'submit --each colours --each sizes --each axes echo {-1} {-3} {2}'
    same 'parallel echo ::: a b :::: sizes' 'submit --grid v=a,b --each sizes echo {v} {}'
    same 'parallel --header : echo {b}{a} ::: a 1 2 ::: b x y' 'submit --grid a=1,2 --grid b=x,y echo {b}{a}'
    same 'parallel --link echo :::: colours axes' 'submit --link --each colours --each axes echo {}'
    same 'parallel --link echo {1}={2} :::: seven sizes' 'submit --link --each seven --each sizes echo {1}={2}'
    same 'parallel echo :::: colours ::::+ axes :::: sizes' \
        'paste colours axes | submit --table - --no-header --each sizes echo {}'
}

@test "tables, with a header and without" {
    printf 'in/a.txt\t1,5\nb c\t2\n' >rows
    printf 'file,n\nin/a.txt,1\nb c,2\n' >named
    same 'parallel --colsep "\t" echo {2} {1/.} :::: rows' 'submit --table rows --no-header echo {2} {1/.}'
    same 'parallel --colsep , echo {2}{1} :::: named' 'submit --table named --no-header --separator , echo {2}{1}'
    same 'parallel --header : --colsep , echo {n} {file} {file/} {file.} :::: named' \
        'submit --table named echo {n} {file} {file/} {file.}'
}

@test "parts of a path, the task's number and its slot" {
    same 'parallel echo "[{}] [{.}] [{/}] [{//}] [{/.}] {#}" <paths' \
        'submit --each paths --shell "echo [{}] [{.}] [{/}] [{//}] [{/.}] {#}"'
    same 'parallel printf "%s\\\\n" {} {.} {/} {//} {/.} <paths' 'submit --each paths printf "%s\n" {} {.} {/} {//} {/.}'
    same 'parallel echo {1.} {2/} {2//} {-1/.} :::: sizes paths' \
        'submit --each sizes --each paths echo {1.} {2/} {2//} {-1/.}'
    same 'parallel echo {1} <colours' 'submit --each colours echo {1}'
    same 'parallel -I @@ echo @@ {} <axes' 'submit -I @@ --each axes echo @@ {}'
    same 'parallel -j1 echo {%} {#} <axes' 'submit --max-running 1 --each axes echo {%} {#}'
    # The first task keeps its slot until the second has one.
    slot='touch began{}; until [ -e began2 ]; do sleep 0.01; done; echo {%}'
    export slot
    same 'parallel -j2 "$slot" <seven | sort -u; rm began?' \
        'submit --max-running 2 --each seven --shell "$slot" | sort -u'
}

@test "what --plus adds is done by the shell" {
    echo dir/abcabc.tar.gz >one
    same 'parallel --plus echo {+.} {..} {/..} {:4:3} {#dir} {%.gz} {/abc/x} {^^a} <one' \
        'submit --each one --bash "v={} b={/}; echo \${v##*.} \${v%.*.*} \${b%.*.*} \${v:4:3} \${v#dir} \${v%.gz} \${v/abc/x} \${v^^a}"'
    same 'parallel --plus echo {#} of {##} <axes' 'submit --each axes echo {#} of "$(wc -l <axes)"'
}

@test "several values in each task" {
    same 'parallel -N3 echo <seven' 'submit --batch 3 --each seven echo {}'
    same 'parallel -N3 echo {3}-{1} {#} <seven' 'submit --batch 3 --each seven echo {3}-{1} {#}'
    same 'parallel -j1 -X -n2 echo a-{/.}-b <paths' 'submit --batch 2 --each paths echo a-{/.}-b'
    same 'parallel -j1 -m -n3 echo a-{}-b <seven' 'submit --batch 3 --each seven --shell "echo \"a-{}-b\""'
    same 'parallel --xargs echo <seven' 'submit --batch 1000 --each seven echo {}'
    same 'parallel -N2 echo :::: axes sizes' 'submit --batch 2 --each axes --each sizes echo {}'
    same 'xargs -d "\n" -n2 printf "<%s>" <colours' 'submit --batch 2 --each colours printf "<%s>" {}'
}

@test "commands, quoting and functions" {
    printf '%s\n' 'echo one | tr a-z A-Z' 'cat sizes' >lines
    same 'parallel <lines' 'submit --commands lines'
    same 'parallel "echo {} | wc -c" <paths' 'submit --each paths --shell "echo {} | wc -c"'
    same 'parallel -q printf "%s|\$x\n" <colours' 'submit --each colours printf "%s|\$x\n" {}'
    # shellcheck disable=SC2317 # the cases call it
    shout() { echo "${1^^}"; }
    export -f shout
    same 'parallel shout <colours' 'submit --each colours --bash "shout {}"'
    same 'parallel --nice 5 nice <<<nice' 'submit nice -n 5 nice nice'
    same 'parallel --delay 0.1 echo <axes' 'submit --each axes --shell "flock lock sleep 0.1; echo {}"'
    same 'parallel --dry-run gzip -9 <axes' 'submit --dry-run --each axes gzip -9 {}'
}

@test "output: whole and in order, tagged, in files, and in variables" {
    late='printf {}; [ {} != 1 ] || until [ -e 2 ]; do sleep 0.01; done; touch {}; echo end; echo err{} >&2'
    export late
    same 'parallel -j2 "$late" <sizes 2>&1; rm 1 2' 'submit --each sizes --shell "$late" 2>&1'
    same 'parallel --tag seq <sizes' 'submit --prefix {} --each sizes seq {}'
    same 'parallel --tagstring {#}:{/.} echo <paths' 'submit --prefix {#}:{/.} --each paths echo {}'
    same 'parallel --results "a/{}.out" echo <axes >/dev/null; cd a; grep . *.out; cd ..' \
        'mkdir b; submit -o "b/{}.out" --each axes echo {}; cd b; grep . *.out; cd ..'
    same 'parallel --line-buffer echo <axes | sort' \
        'cgsched logs -f --no-prefix "$(cgsched submit --each axes echo {})" | sort'
    same 'parallel --shuf echo <seven | sort' 'shuf seven | submit --each - echo {} | sort'
}

@test "failures: retries, a time limit, halting, the log, and resuming" {
    same '! parallel --retries 3 "echo {} >>a; false" ::: 1; cat a' \
        '! submit --retries 2 --retry-delay 0 -a 1 --shell "echo {} >>b; false"; cat b'
    same '! parallel -j2 --timeout 5 "echo {}; sleep {}; echo end" ::: 0 99' \
        '! submit -t 5s --grid s=0,99 --shell "echo {s}; sleep {s}; echo end"'
    same '! parallel -j1 --halt now,fail=1 "echo {}; [ {} != 3 ]" <seven' \
        '! submit --max-running 1 --fail-fast --each seven --shell "echo {}; [ {} != 3 ]"'
    same '! parallel -j1 --halt soon,fail=2 "echo {}; [ {} -lt 3 ]" <seven' \
        '! submit --max-running 1 --max-failures 2 --each seven --shell "echo {}; [ {} -lt 3 ]"'
    same 'parallel -j1 --halt now,success=1 "echo {}; [ {} = 3 ]" <seven' \
        '! submit --max-running 1 -g first --each seven --shell "echo {}; [ {} = 3 ] && cgsched cancel -g first >/dev/null"'

    step='echo {} >>$runs; [ {} != 2 ] || [ -e $runs.mended ]'
    export step runs
    same 'runs=c; ! parallel --joblog log "$step" <sizes; tail -n +2 log | sort | cut -f 7' \
        'runs=d; ! submit --key "step{}" --each sizes --shell "$step"; cgsched list --json last | jq ".[].exit_code"'
    touch c.mended d.mended
    same 'runs=c; parallel --resume-failed --joblog log "$step" <seven; sort c' \
        'runs=d; submit --key "step{}" --each seven --shell "$step"; sort d'
}

@test "sem is a counted resource" {
    cgsched start --resource lock=1
    held='mkdir held && sleep 0.1 && rmdir held && echo alone >>$1'
    export held
    same 'for i in 1 2; do sem --id "$BATS_TEST_NAME" -q sh -c "$held" - a; done; sem --id "$BATS_TEST_NAME" --wait; cat a' \
        'for i in 1 2; do cgsched submit --resource lock=1 sh -c "$held" - b >&2; done; cgsched wait --all; cat b'
}
