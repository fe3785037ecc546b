# What the compatibility tests share. They run through a link in a release's folder, which
# mk/compat.mk describes. Plain `cgsched` is today's.

# shellcheck source=../e2e/helpers.bash
source "$(realpath "$BATS_TEST_DIRNAME")/../e2e/helpers.bash"

# Outputs are compared, so a command that fails for both sides must not pass for equal.
set -o pipefail

RELEASE_DIR=${BATS_TEST_DIRNAME%/*}
RELEASE_SOURCE=$RELEASE_DIR/source
RELEASE_BUILD=$RELEASE_SOURCE/build
RELEASE_CLIENTS=$RELEASE_DIR/clients

# The release's CLI, which starts the release's daemon if none runs.
released() {
    "$RELEASE_BUILD/cgsched" "$@"
}

# From here on `cgsched` is the release's CLI, and it starts today's daemon.
use_released_clients() {
    PATH=$RELEASE_CLIENTS:$PATH
}

# program_is KEY FILE: the process whose pid `info` gives under that key runs that file.
program_is() {
    equal "$(readlink "/proc/$(cgsched info --json | jq ".$1")/exe")" "$(realpath "$2")"
}

daemon_is_todays() {
    program_is pid "$BUILD_DIR/cgschedd"
}

# has_all_lines OLD NEW: each line of the first file, which is not empty, is in the second.
has_all_lines() {
    [[ -s $1 ]] && equal "$(grep -vxFf "$2" "$1")" ""
}

# Prints each value of the JSON on stdin as a line, with its path.
json_lines() {
    jq -c 'paths(type != "object" and type != "array") as $path | [$path, getpath($path)]'
}
