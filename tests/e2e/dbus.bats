#!/usr/bin/env bats
# The D-Bus interface through other people's clients, with the examples of docs/reference/dbus.md.
# shellcheck disable=SC2016,SC2154

load helpers
load steering

NAME=org.cgsched.Scheduler1
OBJECT=/org/cgsched/Scheduler1

# example LANGUAGE: that code block of the page.
example() {
    sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`\`\`/!p}" "$SOURCE_ROOT/docs/reference/dbus.md"
}

# client SCRIPT: Python, with the example's `connection` and `scheduler`. Debian's modules are for
# Debian's interpreter, which need not be the first in PATH.
client() {
    /usr/bin/python3 -uc "$(example python | sed '/^loop = /q')"$'\n'"$1" "$CGSCHED_DIR/socket"
}

@test "the busctl example" {
    equal "$(sh -ec "$(example sh)")" "done"
    equal "$(cgsched logs 1)" hello
    equal "$(each '"\(.limits.memory) \(.limits.time)"')" "67108864 60"
}

@test "the Python example" {
    cgsched start
    run -0 /usr/bin/python3 -c "$(example python)" "$CGSCHED_DIR/socket"
    contains "$output" $'task 1 is done\nhello\norg.cgsched.Error.NeverFits'
}

@test "declared files, after-tree, a retry downstream and a series, in D-Bus's own types" {
    echo one >in
    cgsched start
    run -0 client '
copy = {"argv": ["sh", "-c", "echo $(cat in) $WORD >out"], "cwd": os.getcwd(), "reads": ["in"], "writes": ["out"]}
scheduler.Submit(copy)
scheduler.Submit({"argv": ["sh", "-c", "cat out >>gathered"], "cwd": os.getcwd(), "after-tree": 1})
scheduler.Wait({"ids": 2})
scheduler.Submit(copy)
scheduler.Wait({"ids": 3})
changes = dbus.Dictionary({"env": ["WORD=again"]}, signature="sv")
scheduler.Retry({"ids": 1, "downstream": True, "changes": changes})
scheduler.Wait({"ids": 2})
scheduler.Submit({"argv": ["true"], "every": 86400, "begin": 4e9})
fresh, series = scheduler.List({"ids": "3-4"})["tasks"]
print(int(fresh["up_to_date"]), int(series["every"]), int(series["next_run_at"]))'
    equal "$output, $(xargs <gathered)" '1 86400 4000000000, one one again'
}

@test "the page names each method and signal that introspection lists" {
    cgsched start
    busctl --address "unix:path=$CGSCHED_DIR/socket" introspect "$NAME" "$OBJECT" "$NAME" |
        awk '$2 == "method" || $2 == "signal" { print substr($1, 2) }' >members
    grep -qx TasksChanged members
    page=$(<"$SOURCE_ROOT/docs/reference/dbus.md")
    while read -r member; do contains "$page" "\`$member\`"; done <members
}

@test "signals carry ranges and a sequence without gaps, to subscribers alone" {
    cgsched start
    run -0 client '
heard = []
connection.add_signal_receiver(lambda *signal: heard.append(signal), dbus_interface=NAME)
def cancel_some():
    scheduler.Submit({"argv": ["true"], "array": "1-1000", "hold": True})
    scheduler.Cancel({"all": True})
    scheduler.Info({})
    while GLib.MainContext.default().iteration(False):
        pass

cancel_some()
scheduler.Subscribe({})
cancel_some()
scheduler.Unsubscribe({})
cancel_some()
for sequence, state, ranges in heard:
    print(sequence - heard[0][0], state, *(f"{first:d}-{last:d}" for first, last in ranges))'
    equal "$output" $'0 paused 1001-2000\n1 cancelled 1001-2000'
}

@test "each failure has its own error name" {
    settings 'cpus = 1'
    cgsched submit false
    cgsched submit --hold true
    cgsched cancel "$(cgsched submit --hold true)"
    run -0 client '
for method, request in [
    ("Submit", {"argv": ["true"], "memm": "1G"}),
    ("Wait", {"ids": 99}),
    ("Wait", {"ids": 2, "timeout": "1ms"}),
    ("Fetch", {"ids": 1}),
    ("Fetch", {"ids": 3}),
]:
    try:
        getattr(scheduler, method)(request)
    except dbus.DBusException as error:
        print(error.get_dbus_name().removeprefix("org.cgsched.Error."), end=" ")'
    equal "$output" "InvalidArgument NoSuchTask Timeout TaskFailed Cancelled "
}

@test "a call of the wrong object, method or signature gets the standard error, and the next works" {
    cgsched start
    run -0 client '
path = scheduler.object_path
for where, method, signature, arguments in [
    ("/elsewhere", "Info", "a{sv}", [{}]),
    (path, "Inform", "a{sv}", [{}]),
    (path, "Info", "s", ["x"]),
]:
    try:
        connection.call_blocking(None, where, NAME, method, signature, arguments)
    except dbus.DBusException as error:
        print(error.get_dbus_name().removeprefix("org.freedesktop.DBus.Error."), end=" ")
print("pid" in scheduler.Info({}))'
    equal "$output" "UnknownObject UnknownMethod InvalidArgs True"
}

@test "the four waits that could never end have four names" {
    settings 'cpus = 2' 'mem = 1G'
    cgsched submit --hold true
    cgsched submit --shell "$GATE; cgsched wait 3"
    export -f client example
    export SOURCE_ROOT
    cgsched submit --hold --mem 1G -o names -- bash -c 'client "$0"' '
after = scheduler.Submit({"argv": ["true"], "after": 3})["ids"]
large = scheduler.Submit({"argv": ["true"], "mem": "1G"})["ids"]
for ids in 3, after, 2, large:
    try:
        scheduler.Wait({"ids": ids})
    except dbus.DBusException as error:
        print(error.get_dbus_name().removeprefix("org.cgsched.Error."))'
    release 2
    blocked 2
    cgsched resume 3
    cgsched wait 3
    equal "$(xargs <names)" "WaitOnSelf WaitOnDownstream WaitCycle WaitStarved"
}
