#!/usr/bin/env bats
# A release's settings files, under today's daemon.

load helpers

# The release's sample file with every key set. Only what must exist on this machine is changed.
write_every_setting() {
    settings "$(sed -E -e 's/^#([a-z-]+ = |\[)/\1/' \
        -e "s|^(admin-group =).*|\\1 $(id -g)|" \
        -e "s|^(data-dir =).*|\\1 $PWD/data|" \
        -e "s|^(devices =).*|\\1 /dev/full|" \
        -e "s|^([a-z]+-kill =).*|\\1 true|" \
        -e "s|^(on-end =).*|\\1 cat >>$PWD/ended|" "$RELEASE_SOURCE/systemd/cgsched.conf")"
}

@test "its sample file loads as it was installed" {
    settings "$(cat "$RELEASE_SOURCE/systemd/cgsched.conf")"
    cgsched run -- true
    equal "$(cgsched info --json | jq -r .settings)" "$CGSCHED_DIR/cgsched.conf"
}

@test "every one of its keys loads, and means what it meant" {
    write_every_setting
    sed -nE 's/^ *\{"([a-z-]+)", setting_.*/\1/p' "$(find "$RELEASE_SOURCE/daemon" -name settings.c)" >known
    sed -nE 's/^([a-z-]+) = .*/\1/p' "$CGSCHED_DIR/cgsched.conf" >given
    has_all_lines known given

    effects() {
        "$1" submit --hold -- true >/dev/null
        "$1" resources --json | json_lines
        "$1" show --json last | jq .limits | json_lines
        "$1" info --json | jq .data_dir
        "$1" halt >/dev/null
    }
    effects released >old
    effects cgsched >new
    has_all_lines old new

    cgsched submit --resource matlab=4 -- true
    cgsched wait 3
    wait_until grep -qE '"id": ?3\b' ended
}

@test "its other spellings load" {
    settings '; a comment' 'Default_Memory = "1G" # another' 'default grace = 00:00:03' \
        'on-end = cat >/dev/null' '[user.0]' 'queued = 5'
    released submit --hold -- true
    released stop
    cgsched submit --hold -- true
    daemon_is_todays
    equal "$(field 2 limits.memory) $(field 2 limits.grace)" "$(field 1 limits.memory) 3"
}
