#!/usr/bin/env bats
# The guide to a study, with the real scikit-learn.

load ../e2e/helpers

GUIDE=$SOURCE_ROOT/docs/guides/study.md

# block LANGUAGE N: the guide's Nth block of that language.
block() {
    awk -v fence="\`\`\`$1" -v n="$2" '/^```$/ { inside = 0 } inside; $0 == fence { inside = ++seen == n }' "$GUIDE"
}

follow() {
    bash -e <(block sh "$1") 3>&-
}

@test "the study runs, gives the guide's tables, and redoes only what a changed input affects" {
    python3 -c 'import sklearn' 2>/dev/null || PATH=${PATH%%:*}:/usr/bin:$PATH # the distribution's Python
    ln -s "$SOURCE_ROOT/examples" .
    equal "$(block bash 1)" "$(<examples/study/study.sh)"
    follow 1
    cd my-study
    follow 2
    equal "$(follow 3)" "$(block text 1)"
    follow 4
    equal "$(wc -l <results.csv) $(cgsched report --json last | jq .results.total)" '13 12'

    follow 5
    equal "$(cgsched list --json 15-28 | jq -c 'map(select(.started_at).id)')" '[16,23,24,25,26,27,28]'
    equal "$(follow 6)" "$(block text 2)"
}
