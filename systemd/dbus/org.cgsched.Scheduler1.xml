<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "https://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">

<!-- docs/reference/dbus.md lists the keys of each request and reply. -->
<node name="/org/cgsched/Scheduler1">
 <interface name="org.cgsched.Scheduler1">
  <method name="Submit">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Apply">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Put">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Attach">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Exec">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="BeginStep">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="BeginDriver">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="EndDriver">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="List">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Select">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Count">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Overview">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Graph">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="OpenLog">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Resources">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Usage">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Queues">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Shares">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Info">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Wait">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Fetch">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Collect">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Cancel">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Pause">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Resume">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Retry">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Set">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Signal">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Clean">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Evict">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Keep">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Token">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Resize">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="StartActor">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="StopActor">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="ResetActor">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="ListActors">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Configure">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Drain">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Undrain">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Reload">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Reserve">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Unreserve">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Stop">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Halt">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Subscribe">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <method name="Unsubscribe">
   <arg type="a{sv}" name="request" direction="in"/>
   <arg type="a{sv}" name="reply" direction="out"/>
  </method>
  <signal name="TasksChanged">
   <arg type="t" name="sequence"/>
   <arg type="s" name="detail"/>
   <arg type="a(tt)" name="ids"/>
  </signal>
  <signal name="ResultsSealed">
   <arg type="t" name="sequence"/>
   <arg type="s" name="detail"/>
   <arg type="a(tt)" name="ids"/>
  </signal>
  <signal name="WorkersRestarted">
   <arg type="t" name="sequence"/>
   <arg type="s" name="detail"/>
   <arg type="a(tt)" name="ids"/>
  </signal>
 </interface>
</node>
