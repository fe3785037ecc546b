# shellcheck disable=SC2016 # the tasks' shells expand these
# --key, which stands for one piece of work, and --notify, alone and with keys.

load helpers

NOTIFY='echo $CGSCHED_IDS $CGSCHED_STATE $CGSCHED_DONE $CGSCHED_FAILED >>told'

# conflicts TEXT ARGUMENT...
conflicts() {
    run -2 cgsched submit "${@:2}"
    contains "$output" "$1"
}

was_told() {
    [[ -e told && $(<told) == "$1" ]]
}

@test "a key is refused for other work, and the message names what differs" {
    mkdir other
    cgsched submit --key k -e A=1 -e B=2 -- true
    conflicts "another command" --key k -e A=1 -e B=2 -- true x
    conflicts "another folder, $(pwd -P)" --key k -e A=1 -e B=2 --cwd other -- true
    (cd other && conflicts "another folder" --key k -e A=1 -e B=2 -- true)
    conflicts "has -e B=2" --key k -e A=1 -e B=3 -- true
    conflicts "has -e B=2" --key k -e A=1 -- true
    conflicts "has no -e AA" --key k -e A=1 -e AA=1 -e B=2 -- true
    conflicts "no --output" --key k -e A=1 -e B=2 -o out -- true
    conflicts "no --stdin file" --key k -e A=1 -e B=2 --stdin in -- true
    conflicts "other input on stdin" --key k -e A=1 -e B=2 --stdin - -- true <<<data
    conflicts "no such input" --key k -e A=1 -e B=2 --input 1 -- true
    cgsched submit --key line --shell true
    conflicts "another command" --key line --bash true
}

@test "another spelling of the same work finds it" {
    cgsched submit --key k -e A=1 -e B=2 -- true
    cgsched wait 1
    equal "$(cgsched submit --key k -e B=0 -e B=2 -e A=1 --cwd ./ --mem 1G -- true 2>&1)" 1
    ln -s . link
    equal "$(cd link && OTHER=1 cgsched submit --key k -e A=1 -e B=2 -- true 2>&1)" 1
}

@test "a row's values and inputs count, wherever they reach the task" {
    cgsched submit --key k --grid lr=1,2 -e 'LR={lr}' -- true
    conflicts "has -e LR=1" --key k --grid lr=3,4 -e 'LR={lr}' -- true
    cgsched submit --key d --grid lr=1,2 --cwd '/{lr}' --hold -- true
    conflicts "another folder, /1" --key d --grid lr=3,4 --cwd '/{lr}' -- true
    cgsched submit --key e --array 1-2 --input-each 1-2 -- true
    equal "$(cgsched submit --key e --array 1-2 --input-each 1-2 -- true)" 5-6
    conflicts "another input, task 1" --key e --array 1-2 --input-each 3-4 -- true
}

@test "what the earlier task does not take from a submit is warned of" {
    cgsched submit --hold --key k --mem 1G -- true
    cgsched submit true
    run -0 cgsched submit --key k --mem 2G -- true
    contains "$output" "keeps its own --mem"
    run -0 cgsched submit --key k --after 2 -- true
    contains "$output" "not made to run after task 2"
    contains "$output" "which is held"
    cgsched resume 1
    cgsched wait 1
    run -0 cgsched submit --key k --group other -- true
    contains "$output" "keeps its own --group"
}

@test "a dry run prints only the rows that would run" {
    cgsched submit --key '{a}-{b}' --grid a=1-3 --grid b=1-3 -- echo '{a}' '{b}'
    run -0 cgsched submit --dry-run --key '{a}-{b}' --grid a=1-3 --grid b=1-4 -- echo '{a}' '{b}'
    equal "$output" $'echo 1 4\necho 2 4\necho 3 4'
    equal "$(cgsched submit --dry-run --json --key '{a}-1' --grid a=1-3 -- echo '{a}' 1 | jq -c .)" "[]"
}

@test "a retry notifies again" {
    cgsched submit --array 1-2 --notify "$NOTIFY" --shell '[ {} = 1 -o -e fixed ]'
    wait_until was_told "1-2 failed 1 1"
    touch fixed
    cgsched retry --hold 2
    crash_daemon
    cgsched resume 2
    wait_until was_told $'1-2 failed 1 1\n1-2 done 2 0'
}

@test "a submit whose keys find earlier tasks is notified when all of its tasks have ended" {
    local line='until [ -e gate{} ]; do sleep 0.02; done'
    cgsched submit --cpus 0 --key k --array 1-1 --shell "$line"
    equal "$(cgsched submit --cpus 0 --key k --array 1-2 --notify "$NOTIFY" --shell "$line")" 1-2
    touch gate2
    cgsched wait 2
    equal "$(field 3 state)" waiting
    touch gate1
    wait_until was_told "1-2 done 2 0"
    cgsched wait 3
    rm told
    cgsched retry 1 2
    wait_until was_told "1-2 done 2 0"

    cgsched submit --key k --array 1-2 --notify "$NOTIFY" --shell "$line"
    cgsched wait --all
    was_told $'1-2 done 2 0\n1-2 done 2 0'
}

@test "a full queue does not cost a notification" {
    cgsched submit --hold --notify "$NOTIFY" true
    cgsched submit --hold true
    cgsched submit --hold true
    settings '[users]' 'queued = 2'
    cgsched reload
    cgsched resume 1
    wait_until was_told "1 done 1 0"
}

@test "a notification has the submit's variables, and its folder if each task has another" {
    mkdir 1
    cgsched submit --array 1-1 --cwd '{}' -e WHO=me --notify 'echo $WHO >told' true
    wait_until was_told me
}

@test "an output's patterns count as they are filled in" {
    cgsched submit --key '{v}' --grid v=a,b -o '%a-%j.out' echo '{v}'
    equal "$(cgsched submit --key '{v}' --grid v=a,b,c -o '%a-%j.out' echo '{v}')" 1-3
    conflicts "another --output, 1-%j.out" --key '{v}' --grid v=b,d -o '%a-%j.out' echo '{v}'
    contains "$output" "cgsched clean 1-2"
    cgsched submit --key k -n a -o '%x' true
    conflicts "another --output, a" --key k -n b -o '%x' true
}
