// The timeline and the charts of use, on canvases that share one view of time. Runs are packed into
// lanes, so the height follows how many ran at once and not how many there were.

const GUTTER = 56, AXIS = 22, TALLEST = 480, SHORTEST_VIEW = 0.002;
const critical = new Set(data.critical_path.total > 1 ? data.critical_path.ids : []);
const whole = {from: firstMoment, to: Math.max(lastMoment, firstMoment + SHORTEST_VIEW)};
const timeline = byId("timeline");
let view = whole, drag = null, plotWidth = 1;

const colour = name => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const xOf = moment => GUTTER + (moment - view.from) / (view.to - view.from) * plotWidth;
const momentAt = x => view.from + (x - GUTTER) / plotWidth * (view.to - view.from);

function assignLanes() {
    const ends = [];
    for (const run of runs) {
        const free = ends.findIndex(end => end <= run.started_at);
        run.lane = free < 0 ? ends.length : free;
        ends[run.lane] = endOf(run);
    }
    return Math.max(ends.length, 1);
}

const lanes = assignLanes();
const laneHeight = Math.min(28, TALLEST / lanes);

function prepare(canvas, height) {
    canvas.style.height = `${height}px`;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    pen.textBaseline = "middle";
    return pen;
}

function ticks() {
    const steps = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120,
                   300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];
    const least = (view.to - view.from) / plotWidth * 100, list = [];
    const step = steps.find(s => s >= least) ?? Math.ceil(least / 86400) * 86400;
    const zone = new Date(view.from * 1000).getTimezoneOffset() * 60;
    for (let i = Math.ceil((view.from - zone) / step); i * step + zone <= view.to; i++) {
        const moment = i * step + zone, text = formatMoment(moment + 0.0005);
        const fraction = step < 1 ? ((moment + 0.0001) % 1).toFixed(step < 0.1 ? 3 : 1).slice(1) : "";
        list.push([xOf(moment), step >= 3600 ? text.slice(5, 16) : text.slice(11) + fraction]);
    }
    return list;
}

function drawGrid(pen, height, labelled) {
    for (const [x, label] of ticks()) {
        pen.fillStyle = colour("rule");
        pen.fillRect(Math.round(x), 0, 1, height + (labelled ? AXIS : 0));
        pen.fillStyle = colour("faint");
        if (labelled && x + pen.measureText(label).width + 4 < GUTTER + plotWidth)
            pen.fillText(label, x + 4, height + AXIS / 2 + 2);
    }
}

function drawGutter(pen, label, y) {
    pen.fillStyle = colour("faint");
    pen.textAlign = "right";
    pen.fillText(label, GUTTER - 6, y);
    pen.textAlign = "left";
}

function boxOf(run) {
    const least = run.state === "failed" ? 4 : 1, right = GUTTER + plotWidth;
    const left = Math.min(Math.max(Math.round(xOf(run.started_at)), GUTTER), right - least);
    const width = Math.min(Math.round(xOf(endOf(run))), right) - left;
    return [left, run.lane * laneHeight, Math.max(width - (width > 4 ? 1 : 0), least),
            Math.max(laneHeight - (laneHeight > 4 ? 2 : 0), least)];
}

function drawLabel(pen, run) {
    const [x, y, width, height] = boxOf(run);
    if (width < 30 || height < 12)
        return;
    const text = `${run.id} ${run.title}`, share = (width - 8) / pen.measureText(text).width;
    const kept = Math.floor(text.length * share) - 2;
    const label = share >= 1 ? text : kept > `${run.id} `.length ? `${text.slice(0, kept)}…` : run.id;
    pen.fillStyle = run.state === "failed" ? "#fff" : "#10141a";
    pen.fillText(label, x + 4, y + height / 2 + 1, width - 6);
}

// Failures are drawn last and never thin, so that one among ten thousand still shows.
const STATES = ["done", "cancelled", "running", "paused", "cancelling", "retried", "failed"];

function drawTimeline(visible, found) {
    const height = lanes * laneHeight, pen = prepare(timeline, height + AXIS);
    drawGrid(pen, height, true);
    const every = Math.ceil(14 / laneHeight);
    for (let lane = every - 1; lane < lanes; lane += every)
        drawGutter(pen, lane + 1, (lane + 0.5) * laneHeight);

    pen.fillStyle = colour("rule");
    if (found.length < visible.length)
        visible.forEach(run => pen.fillRect(...boxOf(run)));
    for (const state of STATES) {
        pen.fillStyle = colour(state);
        found.filter(run => run.state === state).forEach(run => pen.fillRect(...boxOf(run)));
    }
    pen.fillStyle = colour("text");
    for (const run of found.filter(run => critical.has(run.id) && run.state !== "retried")) {
        const [x, y, width, tall] = boxOf(run);
        pen.fillRect(x, y + Math.max(tall - 3, 0), width, Math.min(tall, 3));
    }
    found.forEach(run => drawLabel(pen, run));
    if (drag?.to !== undefined) {
        pen.globalAlpha = 0.15;
        pen.fillRect(drag.from, 0, drag.to - drag.from, height);
    }
}

// The average of the runs' sum within each column of pixels. A run counts with its series of the
// metric, or if it has no series, with its `amount` throughout.
function levels(visible, amount, metric) {
    const width = Math.ceil(plotWidth), changes = new Float64Array(width + 2);
    const step = (moment, by) => {
        const x = Math.min(Math.max(xOf(moment) - GUTTER, 0), width), column = Math.floor(x);
        changes[column] += by * (1 - (x - column));
        changes[column + 1] += by * (x - column);
    };
    for (const run of visible) {
        const values = metric && run.series ? run.series[metric] ?? [0] : [amount(run) ?? 0];
        values.forEach((value, i) =>
            step(run.started_at + (i && run.series.at[i]), value - (values[i - 1] ?? 0)));
        step(endOf(run), -values.at(-1));
    }
    let level = 0;
    return changes.slice(0, width).map(change => level += change);
}

const none = () => 0;
const rateOf = key => run => lengthOf(run) > 0 ? (run[key] ?? 0) / lengthOf(run) : 0;
const formatRate = bytes => `${formatSize(bytes)}/s`;
const waiting = (name, metric) =>
    ({name, metric, format: n => rounded(n, 2), reserved: none, used: none, least: 0.1});

const charts = [
    {name: "CPUs", metric: "cpus", pool: data.pool.cpus?.total, format: n => rounded(n, 1),
     reserved: run => run.cpus, used: cpusUsed},
    {name: "Memory", metric: "memory", pool: data.pool.memory?.total, format: formatSize,
     reserved: run => run.memory, used: run => run.needed_memory ?? run.peak_memory},
    {name: "GPUs", metric: "gpus", pool: data.pool.gpus?.length, format: n => rounded(n, 1),
     reserved: run => run.gpus, used: rateOf("gpu_seconds")},
    {name: "GPU memory", metric: "gpu_memory", format: formatSize,
     reserved: run => run.gpu_memory_limit, used: run => run.gpu_peak_memory},
    {name: "Disk reads", metric: "read", format: formatRate, reserved: none,
     used: rateOf("read_bytes"), least: 65536},
    {name: "Disk writes", metric: "write", format: formatRate, reserved: none,
     used: rateOf("written_bytes"), least: 65536},
    waiting("Tasks throttled by their CPU cap", "throttled"),
    waiting("Tasks waiting for a CPU", "cpu_pressure"),
    waiting("Tasks waiting for memory", "memory_pressure"),
    waiting("Tasks waiting for the disk", "io_pressure"),
].filter(chart => runs.some(run => [chart.reserved(run), chart.used(run),
                                    ...run.series?.[chart.metric] ?? []]
    .some(value => value > (chart.least ?? 0))));

function drawUse(chart, visible) {
    const height = 80, pen = prepare(chart.canvas, height);
    const layers = [[0.25, levels(visible, chart.reserved)],
                    [1, levels(visible, chart.used, chart.metric)]];
    const top = Math.max(...layers.map(([, values]) => Math.max(...values)), 1e-3);
    drawGrid(pen, height, false);
    drawGutter(pen, chart.format(top), 7);
    drawGutter(pen, "0", height - 6);
    pen.fillStyle = colour("use");
    for (const [alpha, values] of layers) {
        pen.globalAlpha = alpha;
        values.forEach((value, x) => pen.fillRect(GUTTER + x, height, 1, -value / top * height));
    }
}

const inView = () => runs.filter(run => endOf(run) >= view.from && run.started_at <= view.to);

function matching(visible) {
    const text = byId("search").value.trim().toLowerCase();
    return visible.filter(run => !text || String(run.id) === text || run.state === text ||
                                 run.title.toLowerCase().includes(text));
}

function draw() {
    plotWidth = Math.max(timeline.clientWidth - GUTTER - 1, 1);
    const visible = inView(), found = matching(visible);
    drawTimeline(visible, found);
    charts.forEach(chart => drawUse(chart, found));
    showLongest(found);
    byId("in-view").textContent =
        `${formatCount(found.length)} of ${counted(runs.length, "run")} in view, over ` +
        `${formatTime(view.to - view.from)}. Drag across a stretch to zoom in, and point at a bar ` +
        "for its task.";
}

function zoomTo(from, to) {
    const length = Math.min(Math.max(to - from, SHORTEST_VIEW), whole.to - whole.from);
    from = Math.min(Math.max(from, whole.from), whole.to - length);
    view = {from, to: from + length};
    draw();
}

function zoomBy(factor) {
    const middle = (view.from + view.to) / 2, half = (view.to - view.from) / 2 * factor;
    zoomTo(middle - half, middle + half);
}

function runAt(x, y) {
    const distance = run => {
        const [left, top, width, height] = boxOf(run);
        return Math.max(left - x, x - left - width, top - y, y - top - height, 0);
    };
    const weight = run => distance(run) - (run.state === "failed" ? 3 : 0);
    return matching(inView()).filter(run => distance(run) <= 2).sort((a, b) => weight(a) - weight(b))[0];
}

function placeTip(event) {
    const tip = byId("tip");
    tip.style.left = `${Math.max(Math.min(event.clientX + 12, innerWidth - 400), 0)}px`;
    tip.style.top = `${event.clientY + 16}px`;
}

function showTip(event) {
    const run = drag ? null : runAt(event.offsetX, event.offsetY), tip = byId("tip");
    tip.hidden = !run;
    if (!run)
        return;
    tip.replaceChildren(element("b", "", `${run.id} ${run.title}`),
                        `\n${outcomeOf(run)}${run.attempt > 1 ? `, attempt ${run.attempt}` : ""}`,
                        `\n${formatMoment(run.started_at)} for ${formatTime(lengthOf(run))}`,
                        "cpu_seconds" in run ? `\n${cpusUsed(run).toFixed(2)} CPUs` : "",
                        run.peak_memory ? `, peak ${formatSize(run.peak_memory)}` : "");
    placeTip(event);
}

function listen() {
    timeline.onpointerdown = event => {
        drag = {from: event.offsetX};
        timeline.setPointerCapture(event.pointerId);
    };
    timeline.onpointermove = event => {
        showTip(event);
        if (drag) {
            drag.to = event.offsetX;
            drawTimeline(inView(), matching(inView()));
        }
    };
    timeline.onpointerup = timeline.onpointercancel = () => {
        const {from, to = from} = drag ?? {from: 0};
        drag = null;
        if (Math.abs(to - from) > 3)
            zoomTo(momentAt(Math.min(from, to)), momentAt(Math.max(from, to)));
        else
            draw();
    };
    timeline.onpointerleave = () => byId("tip").hidden = true;
    timeline.ondblclick = byId("zoom-all").onclick = () => zoomTo(whole.from, whole.to);
    byId("zoom-in").onclick = () => zoomBy(1 / 3);
    byId("zoom-out").onclick = () => zoomBy(3);
    byId("search").oninput = window.onresize = draw;
    matchMedia("(prefers-color-scheme: dark)").onchange = draw;
}

function addLegend(label, name, height) {
    const swatch = element("i", "");
    swatch.style.cssText = `background: var(--${name}); height: ${height}px`;
    byId("legend").append(swatch, label);
}

byId("charts").hidden = byId("tasks").hidden = !runs.length;
for (const state of STATES.filter(state => runs.some(run => run.state === state)))
    addLegend(state, state, 10);
if (critical.size)
    addLegend("critical path", "text", 3);
for (const chart of charts) {
    const note =
        "pool" in chart ? element("span", "note", ` (the pool has ${chart.format(chart.pool ?? 0)})`) : "";
    chart.canvas = element("canvas", "");
    byId("use").append(element("h3", "", chart.name, note), chart.canvas);
}
listen();
draw();
