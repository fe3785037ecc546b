#!/usr/bin/env bats
# What dag and metrics print, read by the programs that it is for.
# shellcheck disable=SC2016

load helpers

@test "Graphviz reads the graph, and shows hostile names as they are" {
    needs dot
    name='"]; 9 -> 9; \N &amp; <b>'\\
    cgsched submit --hold -n "$name" -- true
    cgsched submit --input 1 -n $'\xff\n' -- true
    cgsched submit --after 1 --after-fail 2 -a 1-50 -- true
    cgsched dag --dot | dot -Tjson >graph 2>warnings
    equal "$(<warnings)" ''
    equal "$(jq -r '[.objects[]._ldraw_[].text | strings] | join("|")' graph)" \
        "$name"'|1: paused|�\n|2: waiting|true|3-52: 50 waiting'
    equal "$(jq -c '[.edges[] | [.tail, .head, .style]]' graph)" '[[0,1,"bold"],[0,2,null],[1,2,"dashed"]]'
}

@test "Prometheus's parser reads the same metrics as --json gives" {
    /usr/bin/python3 -c 'import prometheus_client' || skip "python3-prometheus-client is not installed"
    settings 'discover-gpus = no' '[gpu.a]' 'devices = /dev/full' 'uuid = a"b\c'
    cgsched submit --hold --gpus 1 -- true
    cgsched metrics | /usr/bin/python3 -c '
import json, sys
from prometheus_client.parser import text_string_to_metric_families as parse
for family in parse(sys.stdin.read()):
    assert family.type == "gauge" and family.documentation
    for sample in family.samples:
        print(json.dumps({"name": sample.name, "labels": sample.labels, "value": sample.value}))' >parsed
    equal "$(jq -c '.value += 0' parsed)" "$(cgsched metrics --json | jq -c '.[] | .value += 0')"
    equal "$(jq -r 'select(.name == "cgsched_gpu_foreign").labels.uuid' parsed)" 'a"b\c'
}
