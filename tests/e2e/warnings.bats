# shellcheck disable=SC2016,SC2154 # the tasks' shells expand these; run sets $stderr
# The warnings of a submit that is accepted, but will probably not do what the user meant.

load helpers

# warns TEXT ARGUMENT...: the submit is accepted, and says TEXT on stderr.
warns() {
    run -0 --separate-stderr cgsched submit --hold "${@:2}"
    contains "$stderr" "$1"
    [[ $output =~ ^[0-9-]+$ ]]
}

is_quiet() {
    run -0 --separate-stderr cgsched submit --hold "$@"
    equal "$stderr" ""
}

script() {
    printf '%b\n' "${@:2}" >"$1"
    chmod +x "$1"
}

@test "a command that cannot start gets the way to write it" {
    script job.sh '#!/bin/sh'
    warns "write ./job.sh" job.sh
    is_quiet ./job.sh
    mkdir sub
    warns "write ./job.sh" --cwd sub/.. job.sh
    is_quiet -e "PATH=$PWD" job.sh
    touch plain.py
    warns "chmod +x" ./plain.py
    warns "add --shell" 'echo a > b'
    warns "write -e LR=0.1" LR=0.1 env
    warns "add --bash" source x
    warns "'&&' is passed to true" true '&&' false
    script dos.sh '#!/bin/sh\r'
    warns "Windows line ends" ./dos.sh
    is_quiet ./built-later
    is_quiet --grid p=a,b '{p} c'
}

@test "a line that needs bash is warned of under --shell" {
    [[ $(realpath /bin/sh) != */bash ]] || skip "sh is bash here, so these lines work"
    local line
    for line in 'source v/bin/activate; python3 x.py' 'true && [[ -e x ]]' 'cat <(ls)' 'ls &>log' \
        'cat <<<x' 'echo {1..3}' 'cp a.{x,y}' 'a=(1 2)' 'echo "${f/a/b}"' 'echo "$RANDOM"' \
        'set -eo pipefail' 'if [ a == b ]; then :; fi' 'echo -e "a\tb"' 'ls |& cat'; do
        warns "use --bash" --shell "$line"
        is_quiet --bash "$line"
    done
    for line in "awk '{print \$1,\$2}' f" 'echo "source [[ <(x) {a,b}"' "bash -c 'source x'" \
        'ls >log 2>&1 # source x' 'echo ${a:-b} ${#c} $((1 + (2)))' 'cp source target' 'x=$(((1 + 2) * 3))' \
        $'cat <<END\nsource {a,b}\nEND' 'echo "${a%%,*}" >&2'; do
        is_quiet --shell "$line"
    done

    # shellcheck disable=SC2317 # it is only exported
    train() { :; }
    export -f train
    warns "exported function 'train'" --wrap 'cd /; train 1'
    warns "add --bash" train
    is_quiet --shell './train 1'
    printf 'true\nsource x\n' >lines
    warns "use --bash" --commands lines
    script bare 'a=(1 2)'
    warns "begin it with #!/bin/bash" ./bare
    warns "'a b' is split" --shell touch 'a b'
    warns "--notify is run by sh" --notify '[[ 1 ]]' true
}

@test "directives and variables of other schedulers are warned of" {
    script job.sbatch '#!/bin/sh' '#SBATCH --mem=4G' 'echo $SLURM_ARRAY_TASK_ID'
    warns "the #SBATCH lines of ./job.sbatch have no effect" ./job.sbatch
    warns "the #SBATCH lines of job.sbatch have no effect" sh job.sbatch
    warns "the #SBATCH lines of job.sbatch have no effect" sh -e job.sbatch
    warns "the #SBATCH lines of ./job.sbatch have no effect" --wrap './job.sbatch 1'
    warns "SLURM_ARRAY_TASK_ID, which is not set" --array 1-2 ./job.sbatch
    warns "write --cpus 4" -n 4 true
    is_quiet --name 4 true
}

@test "input that the task will not get is warned of, but not a loop's" {
    echo data >in
    contains "$(cgsched submit cat 2>&1 <in)" "add --stdin -"
    contains "$(cgsched submit cat 2>&1 < <(echo data))" "add --stdin -"
    contains "$(cgsched run --retries 1 true 2>&1 <in; :)" "add --stdin -"
    seq 3 | while read -r _; do cgsched submit true; done 2>said
    seq 3 | cgsched submit --each - echo {} 2>>said
    equal "$(<said)" ""
}

@test "a pattern without effect, and tasks that would share a file, are warned of" {
    warns "%N is left as it is" -o '%N.out' true
    warns "not a sweep" -o '%a.out' true
    warns "several tasks write to all.out" --array 1-3 -o all.out true
    warns "several tasks write to" --array 1-3 --error '%A.err' true
    warns "several tasks write to 1.out" --grid a=1,2 --grid b=1,2 -o '{a}.out' echo '{a}' '{b}'
    warns "empties data before" --stdin data -o data cat
    is_quiet --array 1-3 -o '%j.out' true
    is_quiet --array 1-3 -o /dev/null true
    is_quiet --grid a=1,2 --cwd '/tmp/{a}' -o out true
    is_quiet -o '50%.out' true
}

@test "an option that does nothing without or beside another is warned of" {
    warns "without --retries" --retry-delay 1s true
    warns "beside --max-failures" --array 1-9 --fail-fast --max-failures 3 true
    warns "--max-running has no effect" --max-running 2 true
    run -0 cgsched run --pure --pty true
    contains "$output" "--pure has no effect"
    contains "$output" "--pty has no effect"
    run -0 cgsched apply - <<<'{"argv": ["true"], "retry-delay": 1}'
    contains "$output" "without --retries"
    run -2 cgsched apply - <<<'{"argv": ["true"], "on": "local", "partition": "p"}'
    run -2 cgsched submit --wrap true --wrap false
    run -0 cgsched set --retry-delay 1s 3
    contains "$output" "without --retries"
    run -0 cgsched cancel --force --grace 1s 3
    contains "$output" "--grace has no effect"
}

@test "a filter that is given twice adds up or is refused" {
    cgsched run -g a true
    run -1 cgsched run -g b false
    equal "$(cgsched list --json --state 'done' --state failed | jq length)" 2
    run -2 cgsched wait --group b --group a
    contains "$output" "given twice"
}
