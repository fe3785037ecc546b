# The tests' own reader of JSON, json.bash.

load helpers

@test "json_value agrees with jq" {
    local key json='{"id": 1, "name": null, "argv": ["a", "\"state\": 1,"], "state": "-n", "text": "a\nb", "at": 1.50, "end": 12.25, "none": "", "inner": {"only": 2, "last": 3}, "last": true}'
    for key in id name argv state text at end none only last inner.only 'id + 1'; do
        equal "$(json_value "$json" "$key")" "$(jq -r ".$key" <<<"$json")"
    done
}
