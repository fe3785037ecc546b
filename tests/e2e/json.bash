# Reads one value of a JSON object. Both the end-to-end tests and the guest's use it.

# json_value JSON PATH: prints what `jq -r .PATH` would.
#
# jq 1.6 takes longer to start than the commands under test take to run. So if PATH is a key that
# comes before any inner object, and its value has no escape, bash reads it.
json_value() {
    local plain='^\{([^{]* )?"'$2'": ("([^"\]*)"|([a-z0-9]+|[1-9][0-9]*\.[0-9]*[1-9]))[,}]'
    if [[ $2 != *[!a-z_]* && $1 =~ $plain ]]; then
        printf '%s\n' "${BASH_REMATCH[3]}${BASH_REMATCH[4]}"
    else
        jq -r ".$2" <<<"$1"
    fi
}
