"""Runs `id -un` through the scheduler on the system or the user bus, and prints its log."""

import importlib
import os
import sys

# Debian has no type stubs for dbus-python.
dbus = importlib.import_module("dbus")
main_loop = importlib.import_module("dbus.mainloop.glib").DBusGMainLoop()
context = importlib.import_module("gi.repository.GLib").MainContext.default()

NAME = "org.cgsched.Scheduler1"

bus = (dbus.SystemBus if sys.argv[1] == "system" else dbus.SessionBus)(mainloop=main_loop)
scheduler = dbus.Interface(bus.get_object(NAME, "/org/cgsched/Scheduler1"), NAME)

states: list[str] = []
scheduler.connect_to_signal("TasksChanged", lambda _number, state, _ids: states.append(state))
scheduler.Subscribe({})
task = scheduler.Submit({"argv": ["id", "-un"], "mem": "64M", "time": "1m"})["ids"][0][0]
while not {"done", "failed"} & set(states):
    context.iteration(True)

with os.fdopen(scheduler.OpenLog({"id": task})["fd"].take()) as log:
    print(log.read(), end="")
