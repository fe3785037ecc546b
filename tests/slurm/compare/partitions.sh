# sinfo and scontrol's view of one node.
# shellcheck shell=bash disable=SC2016,SC2154

# Each side names its default partition itself, and other cases keep the cluster's nodes busy.
node=$(sinfo -h -N -p other -o %N | head -n 1)
sinfo -p other -n "$node" | sed -E 's/ +(idle|mix|alloc|comp) / STATE /'
sinfo -p other -n "$node" -o '%P|%R|%a|%c|%D|%l|%L|%m|%N|%G|%f|%z'
sinfo -p other -n "$node" -O Partition:8,CPUs:.5,Memory
sinfo -p other -n "$node" -h -s | sed -E 's|[01]/[01]/0/1|COUNTS|'
sinfo -h -o %P | grep -c '\*$'
sinfo -R
for states in nonsense down,maint drain "idle&cloud"; do
    try sinfo -h -N -t "$states"
done
scontrol show partition other | grep -oE '\b(PartitionName|Default|DefaultTime|MaxTime|State|MaxMemPerNode)=\S+'
scontrol show node "$node" | grep -oE '\b(NodeName|CPUTot|RealMemory|CfgTRES)=\S+'
scontrol show config | grep -E '^MinJobAge'
try scontrol show partition none-such
try_all scontrol ping
sacctmgr -n list qos format=name%8
