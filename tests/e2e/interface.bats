# The D-Bus interface's XML file, which users generate bindings from.

load helpers

# A line for each member of our interface, from introspection data on stdin.
members() {
    python3 -c '
import sys, xml.etree.ElementTree as xml
for member in xml.parse(sys.stdin).find("interface[@name=\"org.cgsched.Scheduler1\"]"):
    print(member.tag, member.get("name"), *(sorted(arg.items()) for arg in member.iter("arg")))
' | sort
}

@test "the installed XML is what the daemon says of itself" {
    cgsched start
    busctl --address "unix:path=$CGSCHED_DIR/socket" introspect --xml-interface \
        org.cgsched.Scheduler1 /org/cgsched/Scheduler1 | members >live
    members <"$SOURCE_ROOT/systemd/dbus/org.cgsched.Scheduler1.xml" >installed
    grep -q '^method Submit' live
    diff installed live
}
