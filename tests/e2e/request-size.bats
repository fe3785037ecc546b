#!/usr/bin/env bats
# The library refuses a request that the daemon could not read.

load helpers

@test "a small file that makes a request past the limit of D-Bus is refused" {
    python3 -c 'print(("{\"argv\": [\"true\"], \"array\": \"1\", \"env\": [" + "1," * 999999 + "1]}\n") * 9)' >plan
    run -2 cgsched apply plan
    contains "$output" "on D-Bus: the limit is 64M"
}
