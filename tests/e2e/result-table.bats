#!/usr/bin/env bats
# `cgsched results`, and the results in the data of `report`.
# shellcheck disable=SC2016,SC2154 # tasks expand their own scripts; run sets $stderr

load helpers

# give RESULT...: a sweep in which task {n} has the Nth result, with printf's escapes.
give() {
    local n=0 result
    for result; do
        n=$((n + 1))
        printf '%b' "$result" >"result$n"
    done
    cgsched submit --wait --grid "n=1-$n" --shell 'cp result{n} "$CGSCHED_RESULT"'
}

ids() {
    cgsched results --json "$@" | jq -j 'map(.id) | join(" ")'
}

@test "a sweep is one table, which can be filtered, sorted and cut" {
    run -1 cgsched submit --wait --grid lr=1e-3,0.1 --grid depth=2,10,9 --shell \
        '[ {lr}{depth} != 0.110 ] || exit 3; echo "{\"loss\": {depth}, \"lr\": {lr}, \"on\": {\"gpu\": true}}" >$CGSCHED_RESULT'
    equal "$(cgsched results --json 1,5 | jq -c 'map(del(.seconds))[]')" \
        '{"id":1,"lr":0.001,"depth":2,"state":"done","reason":null,"exit_code":null,"loss":2,"on.gpu":true}
{"id":5,"lr":0.1,"depth":10,"state":"failed","reason":"exit","exit_code":3,"loss":null,"on.gpu":null}'
    equal "$(ids last --sort loss)" '1 4 3 6 2 5'
    equal "$(ids last --sort loss --desc)" '2 3 6 1 4 5'
    equal "$(ids last --sort depth,lr --desc --top 3)" '5 2 6'
    equal "$(ids last --where lr=0.1)/$(ids last --where 'lr = 0.001' --where 'loss>=9')" '4 5 6/2 3'
    equal "$(ids last --where 'loss<10')/$(ids last --where 'loss!=2')/$(ids last --where loss=)" '1 3 4 6/2 3 5 6/5'
    equal "$(ids last --where state=failed)/$(ids last --where lr=7)" 5/
    equal "$(ids last --where "state!='done'")/$(ids last --where 'on.gpu!=True')" 5/5
    contains "$(cgsched results last --where 'depth!=2,9' 2>&1)" "'2,9' is taken as one value"
    equal "$(cgsched results --csv --columns lr,loss --top 2 last)" $'lr,loss\n1e-3,2\n1e-3,10'

    run -0 --separate-stderr cgsched results last --sort loss --top 1 --columns id,lr,state,loss
    equal "$output" $'id    lr  state  loss\n 1  1e-3  done      2'
    contains "$stderr" '1 of the 6 tasks did not succeed'
    run -2 cgsched results last --sort los
    contains "$output" "did you mean 'loss'?"
    for flags in '--where lr' '--where lr=>1' '--top 0' --desc '--csv --json' '--columns nothing'; do
        read -ra words <<<"$flags"
        run -2 cgsched results last "${words[@]}"
    done

    equal "$(cgsched report --json | jq -c '.results | [.parameters, .keys, .rows[0], .total]')" \
        '[["lr","depth"],["loss"],[1,"1e-3","2",2],5]'
    cgsched submit --hold true
    run -0 --separate-stderr cgsched results --all
    contains "$stderr" '1 of the 7 tasks has not ended'
}

@test "numbers keep their digits, and text stays text" {
    give '\xef\xbb\xbf{"v": NaN, "big": 123456789012345678901, "list": [1, {"a b": 2}]}\r\n' \
        '{"v": -Infinity, "state": "=cmd()", "n": "other"}' '{"v": 0.10, "\\u001b[2J": "a,\\"b\\"\\n\\u202e"}' \
        ' 007\n' '{"v": 1' '@x\x1b[31m'
    run -0 --separate-stderr cgsched results --json 1-6
    contains "$stderr" 'task 5 is taken as text'
    contains "$output" '"v": null, "big": 123456789012345678901, "list": "[1,{\"a b\":2}]"'
    contains "$output" '"v": 0.10,'
    equal "$(jq -c '.[1] | [.v, .state, .["result.state"], .n, .["result.n"]]' <<<"$output")" '["-Infinity","done","=cmd()",2,"other"]'
    equal "$(jq -c 'map(.result)[3:5]' <<<"$output")" '["007","{\"v\": 1"]'
    equal "$(ids 1-6 --sort v)/$(ids 1-6 --sort v --desc)" '2 3 1 4 5 6/3 2 1 4 5 6'
    for format in '' --json; do
        run -0 cgsched results $format 1-6
        lacks "$output" $'\e'
        lacks "$output" $'\xe2\x80\xae'
    done
    equal "$(cgsched results --csv 2,6 --columns result.state,result | cat -v)" $'result.state,result\n\'=cmd(),\n,\'@x^[[31m'
    run -0 --separate-stderr cgsched results 1-6 --sort state
    contains "$stderr" "the result of that name is 'result.state'"

    cgsched submit --wait --grid python=3.1,3.10 --grid id=a -- true '{python}' '{id}'
    equal "$(cgsched results --json last --where python=3.10 | jq -c 'map([.id, .python, .["{id}"]])')" '[[8,"3.10","a"]]'
    echo a | cgsched submit --wait --each - --grid value=7 -- true {} '{value}'
    equal "$(cgsched results --csv --columns '{},value' last)" $'{},value\na,7'
}

@test "a result that cannot be shown is named, and never shown wrongly" {
    give "$(seq 1000)" 'a\0b' '{"v": 1}' '{"v": 2}' "{\"v\": 3, \"pad\": \"$(printf '%070000d' 0)\"}"
    file=$CGSCHED_DIR/data/$UID/results/000/3.1
    chmod u+w "$file"
    printf '{"v": 9}' >"$file"
    run -0 --separate-stderr cgsched results --csv --columns v last
    equal "$output" $'v\n\n\n\n2'
    contains "$stderr" 'tasks 1-2,5 is left out: it is neither'
    contains "$stderr" 'task 3 is left out: it was evicted or damaged'
    equal "$(cgsched report --json last | jq -c '.results | [.total, .unread]')" '[1,4]'

    give "$(seq 1000 | jq -Rsc 'split("\n") | map({key: ., value: 1}) | from_entries')"
    run -2 cgsched results last
    contains "$output" 'the limit is 1000'
}

@test "the answers of 2,200 calls are in the table, in their rows, also from the store" {
    cgsched actor start echo -- cat
    seq 2200 | sed 's/.*/{"v": &}/' | cgsched call --each - echo >/dev/null
    cgsched actor stop echo
    cgsched stop
    equal "$(cgsched results --json --all --where 'v>0' | jq -c '[length, (map(.id - .v) | unique)]')" '[2200,[1]]'
}
