#!/usr/bin/env bats
# The report's page, in Chromium.
# shellcheck disable=SC2016

load helpers

# browse STEP...: see browser.py.
browse() {
    cgsched report -o page.html
    python3 "$BATS_TEST_DIRNAME/browser.py" page.html "$@" 3>&-
}

setup() {
    needs chromium
    scheduler_setup
}

text_of() {
    echo "document.getElementById('$1').innerText"
}

# How many of the timeline's pixels have the colour of a state.
pixels_of() {
    echo "(() => {
        const {data} = timeline.getContext('2d').getImageData(0, 0, timeline.width, timeline.height);
        const [r, g, b] = colour('$1').match(/\\w\\w/g).map(pair => parseInt(pair, 16));
        return data.filter((v, i) => i % 4 == 0 && Math.hypot(v - r, data[i + 1] - g, data[i + 2] - b) < 70).length;
    })()"
}

@test "hostile names, commands and logs stay text" {
    names=('</script><script>alert(1)</script>' '<img src=x onerror=alert(2)>' '<!--<script>'
        '"><svg/onload=alert(3)>' '&lt;b&gt; ${alert(4)} %s \u003c' "$(printf 'W%.0s' {1..110})")
    cgsched start --cpus 1
    for name in "${names[@]}" $'\e[2J\xe2\x80\xae'; do
        cgsched submit -n "$name" --mem 64M -- sh -c 'printf "%s\n" "$1" >&2; exit 1' - "$name"
    done
    cgsched submit -- "${names[1]}" $'\xff'
    run -1 cgsched wait --all

    run -0 browse "$(text_of failures)" \
        '`${document.scripts.length} scripts, ${document.querySelectorAll("img, svg").length} images`' \
        '`overflow: ${document.documentElement.scrollWidth > innerWidth}`'
    for name in "${names[@]}" '\x1b[2J\u202e'; do
        contains "$output" $'\t'"$name"$'\t'
        contains "$output" $'\n'"$name"$'\n'
    done
    contains "$output" $'2 scripts, 0 images\noverflow: false'
}

@test "a bar tells of its task, and the tables of the chain and the memory" {
    cgsched start --mem 32G
    cgsched submit -n '<b>first' --mem 16G -- sleep 0.3
    cgsched submit -n second --after 1 -- true
    cgsched wait --all
    run -0 browse 'point 0.1' "$(text_of tip)" "$(text_of critical-path)" "$(text_of sizing)"
    equal "${lines[0]} ${lines[1]}" '1 <b>first done'
    contains "$output" 'The longest chain of prerequisites is 2 tasks'
    contains "$output" 'asked for 16G, peaked at '
}

@test "the charts of use follow a task's series" {
    series_has() { cgsched show --json 1 | jq -e ".series // [] | $1" >/dev/null; }
    cgsched submit --shell 'await() { until [ -e $1 ]; do sleep 0.05; done; }
        await grow; { head -c 50M /dev/zero; await end; } | tail -n 1 >/dev/null'
    wait_until series_has 'length >= 3'
    touch grow
    wait_until series_has '.[:-1] | any(.memory > 50 * 1048576)'
    touch end
    cgsched wait 1
    run -0 browse '{
        const memory = charts.find(chart => chart.name == "Memory");
        const mebibytes = levels(runs, memory.used, memory.metric).map(bytes => bytes / 2 ** 20);
        `${mebibytes[10] < 10} ${Math.max(...mebibytes) > 49}`
    }'
    equal "$output" 'true true'
}

@test "with 10,000 tasks the page is short, one failure shows, and zoom and search narrow it" {
    cgsched submit -a 1-10000 -n 'item-{}' -- test '{}' != 7777
    run -1 cgsched wait --all
    run -0 browse document.body.scrollHeight "$(pixels_of failed)" "$(text_of in-view)" \
        'drag 0.5 0.51' "$(text_of in-view)" 'document.getElementById("zoom-all").click()' \
        '{ search.value = "item-777"; search.dispatchEvent(new Event("input")); null }' \
        "$(text_of in-view)" "$(text_of failures)"
    ((lines[0] < 2500 && lines[1] > 50))
    contains "${lines[2]}" '10,000 of 10,000 runs in view'
    [[ ${lines[3]} =~ ^[0-9]{1,3}\ of\ 10,000 ]]
    contains "${lines[4]}" '11 of 10,000 runs'
    contains "$output" $'7777\titem-7777'
}

@test "a result is plotted against each parameter, and hostile keys and values stay text" {
    cgsched submit --wait --grid 'kind=<img src=x>,b' --grid n=1-20 --shell \
        'echo "{\"</script>\": $(({n} * {n})), \"loss\": $([ {n} = 1 ] && echo NaN || echo -{n})}" >$CGSCHED_RESULT'
    choose='byId("result-key").selectedIndex = byId("result-colour").selectedIndex = 1; drawResults()'
    run -0 browse "$(text_of result-extremes)" \
        '{ const [, {dots}] = varied; `${dots.length} ${dots[0].x > dots.at(-1).x} ${dots[0].y < dots.at(-1).y}` }' \
        "$choose" "$(text_of result-note)" "$(text_of result-legend)"
    contains "$output" $'</script>\tId\tParameters\nHighest\t400\t20\tkind=<img src=x>, n=20'
    contains "$output" '40 true true'
    contains "$output" $'Left out: 2 tasks without a finite loss.\n<img src=x>b'
}

@test "an empty queue makes a page that says so" {
    contains "$(browse "$(text_of period)")" 'No task has started'
}
