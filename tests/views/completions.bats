#!/usr/bin/env bats
# The scripts in completions/, with Tab pressed in each real shell.
# shellcheck disable=SC2016

load helpers

open_shell() {
    open_terminal 100 40 "$@"
    press Enter
}

# completes TYPED PATTERN: what the line looks like after Tab. An "@" marks the cursor.
completes() {
    press C-u C-l
    type_text "$1"$'\t@'
    see "^> $2 ?@"
}

check_shell() {
    completes 'cgsched undr' 'cgsched undrain'
    completes 'cgsched cancel --requ' 'cgsched cancel --requeue'
    completes 'cgsched retry la' 'cgsched retry last'
    [[ ! -e $CGSCHED_DIR ]]

    touch numbers.txt
    cgsched submit --hold -a 1-30 -g nightly:x -- true
    run -1 cgsched run -g 'a b;$(touch taken)' -- false
    completes 'cgsched retry 3' 'cgsched retry 31'
    completes 'cgsched list -g ni' 'cgsched list -g nightly:x'
    completes 'cgsched list --group=nightly:' 'cgsched list --group=nightly:x'
    completes 'cgsched submit --queue de' 'cgsched submit --queue default'
    completes 'cgsched list --state=done,fa' 'cgsched list --state=done,failed'
    completes 'cgsched submit --each numb' 'cgsched submit --each numbers.txt'
    completes 'cgsched submit --each=numb' 'cgsched submit --each=numbers.txt'
    completes 'cgsched submit --mem=1G -- sha512s' 'cgsched submit --mem=1G -- sha512sum'
    completes 'cgsched run cat numb' 'cgsched run cat numbers.txt'

    completes 'cgsched list -g a' 'cgsched list -g .*taken.*'
    press BSpace Enter
    see '^ *31 +failed'
    [[ ! -e taken ]]
}

@test "bash, as bash-completion loads it" {
    [[ -e /usr/share/bash-completion/bash_completion ]] || skip "bash-completion is not installed"
    mkdir -p ../bash/completions
    cp "$SOURCE_ROOT/completions/bash/cgsched" ../bash/completions
    echo 'source /usr/share/bash-completion/bash_completion; PS1="> "' >../rc
    open_shell BASH_COMPLETION_USER_DIR="$BATS_TEST_TMPDIR/bash" bash --rcfile ../rc
    see '^>'
    check_shell
}

@test "bash alone, from 'cgsched completions bash'" {
    open_shell PS1='' bash --norc
    type_text 'eval "$(cgsched completions bash)"; PS1="> "'$'\n'
    see '^>'
    check_shell
}

@test "zsh" {
    needs zsh
    open_shell zsh -f
    type_text "fpath=('$SOURCE_ROOT/completions/zsh' \$fpath); bindkey -e; autoload compinit; compinit -uD; PS1='> '"$'\n'
    see '^>'
    check_shell
}

@test "fish" {
    needs fish
    open_shell fish --no-config -C 'function fish_prompt; printf "> "; end
        set fish_autosuggestion_enabled 0; cgsched completions fish | source'
    see '^>'
    check_shell
}
