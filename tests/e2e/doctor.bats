# cgsched doctor

load helpers

# finding CHECK KEY: from the JSON in $output.
finding() {
    jq -r --arg check "$1" ".[] | select(.check == \$check) | .$2" <<<"$output"
}

@test "doctor lists every check, gives a fix with each warning, and starts nothing" {
    needs_cgroups "tests/container has the checks without them"
    run -0 cgsched doctor --json
    equal "$(jq -r 'map(.check) - ["io.weight"] | join(" ")' <<<"$output")" \
        "kernel io_uring clone3 keeper settings state disk cgroup cgroup.kill cpu cpuset memory pids io gpus bpf linger"
    equal "$(jq 'map(select(.status != "ok" and .fix == null))' <<<"$output")" "[]"
    [[ ! -e $CGSCHED_DIR/socket ]]
}

@test "doctor agrees with the daemon on each controller, and leaves its cgroups as they were" {
    needs_cgroups "it compares them"
    run -0 cgsched doctor --json
    cgsched info --json >info.json
    for limit in cpu memory pids io; do
        equal "$(finding "$limit" 'status == "ok"')" "$(jq ".enforced.$limit == \"cgroup\"" info.json)"
    done
    before=$(find "$(jq -r .cgroup info.json)" -type d)
    cgsched doctor
    equal "$(find "$(jq -r .cgroup info.json)" -type d)" "$before"
}

@test "doctor names a bad setting that keeps the daemon from starting" {
    settings "[general]" "strict = perhaps"
    run -1 cgsched doctor --json
    equal "$(finding settings status) $(finding cgroup 'status != "failed"')" "failed true"
    contains "$(finding settings detail)" perhaps
    settings
}

@test "a missing keeper is named by the doctor and by the daemon" {
    mkdir bin
    cp "$(command -v cgschedd)" bin
    run -1 bin/cgschedd --dir "$CGSCHED_DIR" --doctor --json
    equal "$(finding keeper status)" failed
    run -1 bin/cgschedd --dir "$CGSCHED_DIR"
    contains "$output" "cgsched-keeper is neither in $PWD/bin"
}

@test "info and doctor say when 'start' overrides the settings, and how to undo that" {
    cgsched start --cpus 4 --mem 1G --resource licence=3
    cgsched stop
    settings 'cpus = 12' '[resources]' 'licence = 5'
    said="cpus is 4, because 'cgsched start --cpus 4' is remembered and overrides 'cpus = 12'"
    run -0 cgsched doctor --json
    contains "$(finding pool detail)" "$said"
    contains "$(finding pool detail)" "overrides 'licence = 5'"
    equal "$(finding pool status | xargs)" "warning ok warning"
    contains "$(cgsched info)" "$said"

    eval "$(cgsched info --json | jq -r '.overrides[].fix | sub(".*: "; "")')"
    equal "$(cgsched resources --json | jq -c '[.cpus.total, .resources[0].total]')" "[12,5]"
    lacks "$(cgsched info && cgsched doctor)" remembered
}

@test "doctor warns of a user in the settings who does not exist, and the daemon starts" {
    settings '[user.no-such-user]' 'cpus = 1'
    run -0 cgsched doctor --json
    equal "$(finding settings status | xargs)" "ok warning"
    contains "$(finding settings detail)" "there is no user 'no-such-user'"
    cgsched run true
}
