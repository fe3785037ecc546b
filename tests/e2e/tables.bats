#!/usr/bin/env bats
# The encodings of users' files, and tables from other programs.
# shellcheck disable=SC2016,SC2154

load helpers
load sweep-helpers

# reads CONTENTS COMMANDS [WARNING]
reads() {
    [[ -S $CGSCHED_DIR/socket ]] || start_quietly
    run -0 --separate-stderr table "$1"
    equal "$output" "$2"
    if (($# > 2)); then contains "$stderr" "$3"; else equal "$stderr" ""; fi
}

@test "a table in another encoding is refused until --encoding names it" {
    printf 'gr\xf6\xdfe;x\r\n\x80 5;1\r\n' >excel.csv
    refuses "excel.csv: line 1 is not text in the encoding UTF-8" --table excel.csv -- echo '{größe}'
    contains "$output" "--encoding NAME"
    equal "$(commands --table excel.csv --encoding windows-1252 -- echo '{größe}')" "€ 5|"
    refuses "the encoding 'runic' is not known" --table excel.csv --encoding runic -- echo '{x}'
}

@test "every reader of text takes --encoding or a byte order mark" {
    printf 'echo caf\xe9\n' >lines
    printf '{"argv": ["echo", "caf\xe9"]}' >plan
    equal "$(commands --each lines --encoding latin1 -- echo '{}')" "echo café|"
    equal "$(commands --commands lines --encoding latin1)" "-c echo café|"
    run -2 cgsched apply plan
    contains "$output" "--encoding NAME"
    cgsched apply --encoding latin1 plan
    iconv -f latin1 -t utf-16 plan | cgsched apply -
    cgsched wait --all
    equal "$(cgsched logs --no-prefix 1-2)" $'café\ncafé'

    cgsched actor start echo -- cat
    equal "$(cgsched call --each lines --encoding latin1 echo)" "echo café"
    run -2 cgsched call --encoding latin1 echo text
}

@test "what is not text gets one message" {
    seq 1000 | gzip >packed
    printf 'PK\3\4\24\0\0\0' >book.xlsx
    printf 'a\nb\n' | iconv -t utf-16le >unmarked
    for file in packed book.xlsx unmarked; do
        refuses "$file: line 1 is not text in the encoding UTF-8" --each "$file" -- echo '{}'
        refuses "$file: line 1 is not text in the encoding UTF-8" --table "$file" -- echo '{a}'
    done
    equal "$(commands --each unmarked --encoding utf-16le -- echo '{}')" "a|b|"
}

@test "file names that are not UTF-8 arrive as bytes" {
    mkdir names
    echo found >$'names/caf\xe9'
    run -0 cgsched submit --each - -- cat '{}' < <(find names -type f)
    contains "$output" "line 1: this is not UTF-8, and is passed on byte for byte"
    run -0 cgsched submit -0 --each - --shell 'cat {}' < <(find names -type f -print0)
    equal "$output" 2
    cgsched wait --all
    equal "$(cgsched logs --no-prefix --all)" $'found\nfound'
}

@test "a name matches in any case and normal form, whatever the locales" {
    LC_ALL=C cgsched start
    printf 'Übung,Größe Max,ΣΟΦΌΣ\n1,2,3\n' >table.csv
    LC_ALL=C.UTF-8 cgsched submit --table table.csv -- echo '{übung}' '{ÜBUNG}' $'{u\xcc\x88bung}' '{größe_max}' '{σοφός}'
    LC_ALL=C cgsched submit --grid $'U\xcc\x88bung=4' -- echo '{übung}'
    cgsched apply - <<<'{"argv": ["echo", "{übung}"], "columns": ["Übung"], "rows": [5]}'
    cgsched wait --all
    equal "$(cgsched logs --no-prefix --all)" $'1 1 1 2 3\n4\n5'

    printf 'Maße,Masse,a_b,ab\n1,2,3,4\n' >table.csv
    equal "$(commands --table table.csv -- echo '{masse}' '{maße}' '{ab}')" "2 1 4|"
}

@test "the rules of Markdown and of databases' clients are no tasks" {
    reads '| lr | name |\n|---|---|\n| 1 | a |\n' "1 a|"
    reads '|lr|name|\n|:-|-:|\n|1|a|\n|-|-|\n' "1 a|- -|"
    reads '+----+------+\n| lr | name |\n+----+------+\n| 1  | a    |\n+----+------+\n' "1 a|"
    reads ' lr | name\n----+------\n  1 | a\n(1 row)\n\n' "1 a|"
    reads 'lr,name\n--,----\n1,a\n' "1 a|" "line 2: skipped, as it is a line of dashes"
}

@test "a row that is commented out is skipped, with a warning that names its line" {
    reads 'lr,name\n0.1,1\n#0.2,2\n0.3,3\n' "0.1 1|0.3 3|" "line 3: skipped, as it begins with #"
    reads 'lr,name\r\n# a 5" disk\r\n1,"a\r\n#b"\r\n #2,c\r\n' $'1 a\r\n#b|' "line 2: skipped, with 1 more"
    reads 'lr,name\n1,a\n"#2",b\n' "1 a|#2 b|"
    reads 'name,lr\n#ff0000,1\n#00ff00,2\n' "1 #ff0000|2 #00ff00|" "every row begins with #"
    reads '# lr,name\n1,a\n' "1 a|"
    reads '# lr, name, and more\nlr,name\n1,a\n' "1 a|"
}

@test "R's write.table is read, or refused with its row names as the cause" {
    reads '"lr" "name"\n"1" 0.1 "a b"\n"2" 2 "c"\n' "0.1 a b|2 c|" "the row's name"
    reads '"lr","name"\n"1",0.1,"a"\n' "0.1 a|" "the row's name"
    reads '"lr"\t"name"\n"first"\t0.1\t"a"\n' "0.1 a|" "the row's name"
    reads '"lr","name"\n"1","a",\n' "1 a|"
    for contents in 'lr\tname\n1\t0.1\ta\n' '"name","lr"\n"a",0,5\n'; do
        printf '%b' "$contents" >table.csv
        refuses "line 2: 3 values, but the header has 2" --table table.csv -- echo '{lr}'
        contains "$output" "row.names = FALSE"
    done
}

@test "each kind of doubtful value gets its own warning" {
    reads '```csv\nlr,name\n,-\n"1,200.5",#DIV/0!\n"0,1",\e[1ma\n```\n' $' -|1,200.5 #DIV/0!|0,1 \e[1ma|' "line 3: a value that the command uses is empty"
    contains "$stderr" "line 3: this may be a row of units"
    contains "$stderr" "line 4: a number has its thousands set apart"
    contains "$stderr" "line 4: a value is a spreadsheet's error"
    contains "$stderr" "line 5: a value has a terminal's escape code"
    warns "line 1: this ends in a space" --each - -- echo '{}' <<<'a '
    warns "line 1: this has a terminal's escape code" --each - -- echo '{}' <<<$'\e[34ma\e[0m'
}

@test "line ends within a quoted value are kept" {
    reads 'lr,name\r\n1,"a\r\nb\rc\nd"\r\n2,e\r' $'1 a\r\nb\rc\nd|2 e|'
    printf 'lr,name\r\n1,"a\r\nb"\r\n2\r\n' >table.csv
    refuses "line 4: 1 value" --table table.csv -- echo '{lr}'
}

@test "a file is read no further than the limit of tasks" {
    yes a | head -n 4000005 >many
    refuses "many has too many lines for one request: the limit is 4000000" --each many -- echo '{}'
    refuses "many, line 4000002: 4000001 tasks are too many" --table many -- echo '{a}'
}

@test "a script given as --commands is not silently taken apart" {
    printf '#!/bin/sh\n  # a note\necho a\n' >script
    equal "$(commands --commands script)" "-c echo a|"
    printf 'echo a\necho b \\\n  c\n' >script
    refuses "line 2: it ends in a backslash" --commands script
    warns "line 1: this has no effect on the other lines" --commands - <<<$'cd data\nls'
    warns "line 1: a here-document cannot span lines" --commands - <<<$'cat <<EOF\nls\nEOF'
    warns "line 2: this begins with #" --each - -- echo '{}' <<<$'a\n#b'
}
