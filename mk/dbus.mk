# tests/e2e/dbus.bats runs the Python example of docs/reference/dbus.md.
PACKAGES += python3-dbus python3-gi python3-jeepney
