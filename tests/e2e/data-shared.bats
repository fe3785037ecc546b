# The data folder of a shared scheduler: each user's folder is private, and links in it are not followed.
# shellcheck disable=SC2016 # tasks expand their own scripts

load helpers

ANN=61001 BOB=61002

setup() {
    ((UID == 0)) || skip "a shared scheduler needs root"
    scheduler_setup
    # Other users can reach neither the test's folder nor, perhaps, the build.
    PUBLIC=$(mktemp -d /tmp/cgsched-test.XXXXXX)
    chmod 755 "$PUBLIC"
    cp "$(command -v cgsched)" "$PUBLIC"
    cd "$PUBLIC" || return
    CGSCHED_DIR=$PUBLIC/scheduler
    cgschedd --shared --dir "$CGSCHED_DIR" --background 3>&-
}

teardown() {
    [[ -n ${PUBLIC:-} ]] || return 0
    local code=0
    scheduler_teardown || code=$?
    rm -rf "$PUBLIC"
    return "$code"
}

# as UID COMMAND...
as() {
    setpriv --reuid "$1" --regid "$1" --clear-groups "${@:2}"
}

@test "a user's results, inputs and logs are theirs alone" {
    echo put | as $ANN ./cgsched put -
    as $ANN ./cgsched actor start echo --cpus 0 cat
    as $ANN ./cgsched call echo small
    as $ANN ./cgsched submit true
    as $ANN ./cgsched submit --input 1,3,4 --shell \
        'echo log; umask 777; xargs cat <"$CGSCHED_INPUTS" >"$CGSCHED_RESULT"'
    equal "$(as $ANN ./cgsched fetch 5 | xargs) $(as $ANN ./cgsched logs 5)" "put small log"

    local part=$CGSCHED_DIR/data/$ANN
    equal "$(stat -c %a "$part") $(find "$part" -ignore_readdir_race -printf '%U:%G\n' | sort -u)" "700 $ANN:$ANN"
    run -1 as $BOB cat "$part/results/000/5.1"
    run -2 as $BOB ./cgsched fetch 5
    equal "$(as $ANN ./cgsched results --json 1,3 | jq -c 'map(.result)')" '["put","small"]'
    equal "$(as $BOB ./cgsched results --json --all-users 1,3 | jq -c 'map(.result)')" '[null,null]'
    run -2 as $BOB ./cgsched submit --input 5 true
}

@test "links in a user's folder are not followed" {
    mkdir private
    echo same >private/1.1
    echo secret >private/1.1.out
    as $ANN ./cgsched submit --shell 'echo log; echo same >"$CGSCHED_RESULT"'
    as $ANN ./cgsched wait 1
    local folder
    for folder in "$CGSCHED_DIR/data/$ANN"/{logs,results}/000; do
        as $ANN mv "$folder" "$folder.old"
        as $ANN ln -s "$PUBLIC/private" "$folder"
    done

    run as $ANN ./cgsched logs 1
    lacks "$output" secret
    run -1 as $ANN ./cgsched fetch 1
    contains "$output" "is gone"
    as $ANN ./cgsched clean 1
    cgsched stop
    equal "$(stat -c %U private/*.out) $(cat private/* | xargs)" "root same secret"
    cgschedd --shared --dir "$CGSCHED_DIR" --background 3>&-
}

@test "a shared scheduler that root's client starts again is still shared" {
    cgsched drain
    as $ANN ./cgsched submit id -u
    cgsched stop
    cgsched undrain
    as $ANN ./cgsched wait 1
    equal "$(as $ANN ./cgsched logs 1)" $ANN
}

@test "a user's task has their limits and descriptors, and its output's folders are theirs" {
    install -d -o $ANN own
    run -0 prlimit --nofile=300:400 setpriv --reuid $ANN --regid $ANN --clear-groups \
        ./cgsched run -o own/new/out --bash 'ulimit -Sn; ulimit -Hn; cat <&7' 7<<<passed
    equal "$(xargs <own/new/out) $(stat -c %u own/new)" "300 400 passed $ANN"

    run -125 as $ANN ./cgsched run -o forbidden/out true
    contains "$output" "Permission denied"
    echo secret >private
    chmod 600 private
    run -125 as $ANN ./cgsched run --stdin private cat
    contains "$output" "Permission denied"
}

@test "no process of a user's task with a terminal is root's" {
    local line='for pid in $(cat "$(./cgsched show --json 1 | jq -r .cgroup)/cgroup.procs"); do
        ps -o uid= -p $pid; done | sort -u | xargs'
    run -0 python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' \
        setpriv --reuid $ANN --regid $ANN --clear-groups ./cgsched run --bash "$line" </dev/null
    equal "${output%$'\r'}" $ANN
}
