// The figures and the tables. All text reaches the page as text nodes, never as markup.
"use strict";

const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const runs = data.runs.sort((a, b) => a.started_at - b.started_at);
const endOf = run => Math.max(run.ended_at ?? data.made_at, run.started_at);
const lengthOf = run => endOf(run) - run.started_at;
const firstMoment = runs.length ? runs[0].started_at : data.made_at;
const lastMoment = runs.reduce((last, run) => Math.max(last, endOf(run)), firstMoment);

function element(tag, className, ...children) {
    const node = document.createElement(tag);
    if (className)
        node.className = className;
    node.append(...children);
    return node;
}

const formatCount = n => n.toLocaleString("en");
const counted = (n, noun) => `${formatCount(n)} ${noun}${n === 1 ? "" : "s"}`;
const rounded = (value, places) => String(+value.toFixed(places));

function formatSize(bytes) {
    const power = bytes >= 1024 ? Math.floor(Math.log2(bytes) / 10) : 0;
    return rounded(bytes / 1024 ** power, 1) + "BKMGTPE"[power];
}

function formatTime(seconds) {
    const units = [[86400, "d"], [3600, "h"], [60, "m"], [1, "s"]];
    for (let i = 0; i < 3; i++) {
        const [large, name] = units[i], [small, smallName] = units[i + 1];
        const rest = Math.floor(seconds % large / small);
        if (seconds >= large)
            return Math.floor(seconds / large) + name + (rest ? rest + smallName : "");
    }
    return seconds >= 1 || seconds === 0 ? rounded(seconds, 1) + "s"
                                         : rounded(seconds * 1000, seconds < 0.01 ? 1 : 0) + "ms";
}

// Swedish writes dates as ISO 8601 does.
const formatMoment = moment => new Date(moment * 1000).toLocaleString("sv");

function table(titles, rows) {
    const line = (tag, cells) => element("tr", "", ...cells.map(c => element(tag, "", ...[c].flat())));
    return element("table", "", line("th", titles), ...rows.map(cells => line("td", cells)));
}

function bar(share) {
    const filled = element("div", "");
    filled.style.width = `${Math.min(share, 1) * 100}%`;
    return element("div", "bar", filled);
}

function showFinding(id, finding, text, titles, cells) {
    const hidden = finding.total - finding.rows.length;
    byId(id).append(element("p", "note", text));
    if (finding.total)
        byId(id).append(table(titles, finding.rows.map(cells)));
    if (hidden)
        byId(id).append(element("p", "note", `Left out: ${counted(hidden, "smaller row")}.`));
}

const idsCell = row =>
    row.count > 1 ? [row.ids, element("div", "note", counted(row.count, "task"))] : row.ids;

function showFigures() {
    const counts = Object.entries(data.counts).filter(([, n]) => n);
    const total = counts.reduce((sum, [, n]) => sum + n, 0);
    const figure = (value, label) => element("div", label, element("b", "", value), label);
    byId("figures").append(figure(formatCount(total), total === 1 ? "task" : "tasks"),
                           ...counts.map(([state, n]) => figure(formatCount(n), state)));
    byId("period").textContent = "No task has started.";
    if (!runs.length)
        return;

    byId("figures").append(figure(formatTime(lastMoment - firstMoment), "from first to last"),
                           figure(formatTime(data.run_seconds), "run time"),
                           figure(formatTime(data.cpu_seconds), "CPU time"));
    byId("period").textContent = `${formatMoment(firstMoment)} to ${formatMoment(lastMoment)}` +
        (data.omitted_runs ? `. The charts leave out the last ${formatCount(data.omitted_runs)} ` +
                             "runs by id; select fewer tasks to see those." : "");
}

function showFailures() {
    const text = data.failures.total
        ? "Tasks of one submit that failed alike share a row, which tells of the first."
        : "No task failed.";
    showFinding("failures", data.failures, text, ["Id", "Task", "What happened"], row => [
        idsCell(row),
        row.title,
        [element("div", "failed", row.message || row.reason),
         row.stderr.length ? element("pre", "", row.stderr.join("\n")) : "",
         element("div", "note", row.next)],
    ]);
}

function showCriticalPath() {
    const path = data.critical_path;
    const text = path.total
        ? `The longest chain of prerequisites is ${counted(path.total, "task")}, and ran for ` +
          `${formatTime(path.seconds)}. More slots cannot bring the whole below that.`
        : "No task has run.";
    showFinding("critical-path", path, text, ["Id", "Task", "State", "Waited", "Ran"], row => [
        row.ids, row.title, row.state, formatTime(row.waited),
        [formatTime(row.seconds), bar(row.seconds / path.seconds)],
    ]);
}

function showSizing() {
    const names = {memory: "Memory", cpus: "CPUs", time: "Time"};
    const keys = Object.keys(names).filter(key => data.sizing.rows.some(row => row[key]));
    const text = data.sizing.total
        ? "By submit, with its hungriest task. Those that left the most unused come first."
        : "No task that ran set --mem, --cpus or --time.";
    showFinding("sizing", data.sizing, text, ["Id", "Task", ...keys.map(key => names[key])], row => [
        idsCell(row), row.title,
        ...keys.map(key => row[key] ? [row[key].text, bar(row[key].used / row[key].asked)] : ""),
    ]);
}

const cpusUsed = run => lengthOf(run) > 0 ? (run.cpu_seconds ?? 0) / lengthOf(run) : 0;
const outcomeOf = run =>
    ["failed", "retried"].includes(run.state) && run.reason ? `${run.state} (${run.reason})` : run.state;

function showLongest(visible) {
    const longest = [...visible].sort((a, b) => lengthOf(b) - lengthOf(a)).slice(0, 15);
    byId("longest").replaceChildren(table(
        ["Id", "Task", "State", "Started", "Ran", "CPUs used", "Peak memory"],
        longest.map(run => [
            String(run.id), run.title, element("span", run.state, outcomeOf(run)),
            formatMoment(run.started_at), formatTime(lengthOf(run)),
            "cpu_seconds" in run ? cpusUsed(run).toFixed(2) : "",
            run.peak_memory ? formatSize(run.peak_memory) : "",
        ])));
}

showFigures();
showFailures();
showCriticalPath();
showSizing();
