#!/bin/bash
name="a  b"
cat <<END
hello $name $((6 * 7))
END
cat <<'END' >literal.txt
$name `true`
END
wc -w <<<"$name"
