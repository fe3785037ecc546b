#!/usr/bin/env bats
# The manual pages and docs/, against the programs that they describe.
# shellcheck disable=SC2016

load helpers

# page NAME: as plain text, without line breaks inside paragraphs.
page() {
    groff -man -t -Tascii -P-cbou -rLL=2000n -rHY=0 "$BUILD_DIR/man/$1"
}

flags_in() {
    grep -oE -- '--[a-z][a-z-]+' | sort -u
}

@test "every page formats without a warning" {
    needs groff
    for file in "$BUILD_DIR"/man/*.[0-9]; do
        equal "$(groff -man -t -ww -Tutf8 -z "$file" 2>&1)" ''
    done
}

@test "cgsched(1) gives each command the options that its --help does" {
    needs groff
    page cgsched.1 >text
    # section HEADING: the lines under a heading, which may go on with operands or a remark.
    section() {
        awk -v heading="$1" '/^ ? ? ?[^ ]/ { on = $0 ~ "^   " heading "($| [^a-z])"; next } on' text
    }
    mapfile -t commands < <(cgsched --help | sed -nE '/^Examples/q; s/^  ([a-z]+( [a-z]+)?)  .*/\1/p')
    ((${#commands[@]} > 30))
    for command in "${commands[@]}"; do
        section "cgsched $command" >own
        IFS=, read -ra shared < <(sed -n 's/.*See SHARED OPTIONS: \(.*\)\./,\1/p' own; echo)
        [[ -e $(cgsched slurm-path)/$command ]] || shared=('' 'Every command' "${shared[@]:1}")
        for heading in "${shared[@]:1}"; do
            section "${heading# }"
        done >>own
        equal "$command: $(grep -E '^ {7}-' own | flags_in)" \
            "$command: $(xargs cgsched help <<<"$command" | grep -oE '^  (-.,|   ) --[a-z-]+' | flags_in)"
    done
}

@test "cgschedd(8) has the daemon's options" {
    needs groff
    equal "$(page cgschedd.8 | sed -n '/^OPTIONS/,/^EXIT/p' | flags_in)" \
        "$(cgschedd --help | cat - <(echo --help --version) | flags_in)"
}

@test "cgsched.conf(5) has the keys of the sample file, and its example is valid" {
    needs groff
    equal "$(page cgsched.conf.5 | sed '/^EXAMPLE/q' | grep -oE '(^ {7}|, )[a-z-]+ =' | tr -d ' ,=' | sort -u)" \
        "$(sed -nE '/^#matlab/d; s/^#([a-z-]+) =.*/\1/p' "$SOURCE_ROOT/systemd/cgsched.conf" | sort -u)"
    settings "$(page cgsched.conf.5 | sed -n '/^EXAMPLE/,/^SEE/{/^ /p}')"
    equal "$(cgsched resources --json | jq -r '.resources[0].name')" matlab
}

@test "libcgsched(3) names what the library exports, and its example runs" {
    needs groff
    equal "$(page libcgsched.3 | sed -n '/^FUNCTIONS/,/^RETURN/p' | grep -oE 'cgsched_\w+' | sort)" \
        "$(nm -D --defined-only "$BUILD_DIR/libcgsched.so" | grep -oE 'cgsched_\w+' | sort)"
    page libcgsched.3 | sed -n '/^EXAMPLE/,/^SEE/{/^ /p}' >example.c
    cc -Wall -Werror -I"$SOURCE_ROOT/lib" example.c -L"$BUILD_DIR" -lcgsched -Wl,-rpath,"$BUILD_DIR" -o example
    equal "$(./example)" 42
}

@test "the tutorial's commands run, and print what it says" {
    python3 "$BATS_TEST_DIRNAME/transcript.py" "$SOURCE_ROOT/docs/guides/tutorial.md" 3>&-
}

@test "the commands and options that coming-from.md gives for cgsched exist" {
    mapfile -t cells < <(sed -nE 's/^\|[^|]*\| *([^|]*`[^|]*)\|.*/\1/p' "$SOURCE_ROOT/docs/guides/coming-from.md" |
        grep -oE '`[^`]+`' | tr -d '`')
    ((${#cells[@]} > 30))
    for cell in "${cells[@]}"; do
        [[ $cell != -* ]] || cell="submit $cell"
        cgsched help "${cell%% *}" >usage
        read -ra words <<<"$cell"
        for word in "${words[@]}"; do
            [[ $word != -?* ]] || grep -Eq -- "(^| )$word(,| |$)" usage || equal "$cell" 'a known option'
        done
    done
}

@test "the picture of top can be made again, and names no path or host" {
    needs tmux
    "$SOURCE_ROOT/tools/top-picture.py" >top.svg 3>&-
    python3 -c 'import xml.etree.ElementTree as tree; print(*tree.parse("top.svg").getroot().itertext())' >text
    grep -q running text
    run -1 grep -Ew "/tmp|/home|/root|$(uname -n)" text
}

@test "once installed, the pages and completions are in place and cgsched finds top" {
    make -s -C "$SOURCE_ROOT" BUILD="$(realpath --relative-to="$SOURCE_ROOT" "$BUILD_DIR")" install PREFIX="$PWD/prefix"
    equal "$(cd prefix/share && echo man/*/* bash-completion/*/* zsh/*/* fish/*/*)" \
        'man/man1/cgsched.1 man/man3/libcgsched.3 man/man5/cgsched.conf.5 man/man8/cgschedd.8 bash-completion/completions/cgsched zsh/site-functions/_cgsched fish/vendor_completions.d/cgsched.fish'
    open_terminal 80 24 prefix/bin/cgsched top
    see 'There are no tasks'
}
