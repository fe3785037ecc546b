// One result against each parameter: a point for each task, and a line through the means.

const MOST_LEVELS = 12, BOTTOM = 24, PLOT_HEIGHT = 210;
const HUES = ["#3f7fc0", "#e08a1e", "#3c9d6b", "#d5402f", "#8f6bc2", "#8a6552", "#d566ad", "#7a8494"];
const points = data.results.rows ?? [];
const formatNumber = value => String(+value.toPrecision(5));

// The least and the greatest. Math.min(...values) would overflow the stack with many tasks.
const extent = values =>
    values.reduce(([low, high], v) => [Math.min(low, v), Math.max(high, v)], [Infinity, -Infinity]);

// Maps numbers to shares from 0 to 1, by their logarithm if they span orders of magnitude.
function numericScale(values) {
    const [low, high] = extent(values), isLog = low > 0 && high / low >= 1000;
    const [from, to] = isLog ? [Math.log10(low), Math.log10(high)] : [low, high];
    const rough = (to - from) / 7, power = 10 ** Math.floor(Math.log10(rough));
    const step = isLog ? Math.ceil(rough) : [1, 2, 5, 10].find(n => n * power >= rough) * power;
    const ticks = [...Array(8).keys()].map(i => (Math.ceil(from / step) + i) * step)
        .filter(tick => tick <= to + step / 1e6).map(tick => isLog ? 10 ** tick : tick);
    return {
        isLog,
        share: value =>
            to > from ? 0.05 + 0.9 * ((isLog ? Math.log10(value) : value) - from) / (to - from) : 0.5,
        ticks: (ticks.length ? ticks : [low]).map(tick => [tick, String(+tick.toPrecision(10))]),
    };
}

// A parameter with few values, or with words, has an evenly spaced place for each.
function describeParameter(name, index) {
    const of = point => point[index + 1];
    const values = [...new Set(points.map(of))].filter(value => value !== null);
    const isNumeric = values.every(value => value.trim() && Number.isFinite(+value));
    values.sort(isNumeric ? (a, b) => a - b : new Intl.Collator("en", {numeric: true}).compare);
    const places = new Map(values.map((value, place) => [value, place]));
    const parameter = {name, of, values, places, isNumeric};
    if (isNumeric && values.length > MOST_LEVELS)
        return {...parameter, ...numericScale(values.map(Number))};
    return {
        ...parameter, slot: 1 / values.length,
        share: value => (places.get(value) + 0.5) / values.length,
        ticks: values.map(value => [value, value])
            .filter((_, place) => place % Math.ceil(values.length / MOST_LEVELS) === 0),
    };
}

const parameters = (data.results.parameters ?? []).map(describeParameter);
const varied = parameters.filter(parameter => parameter.values.length > 1);
const groupings = varied.filter(parameter => parameter.values.length <= HUES.length);
const resultOf = point => point[1 + parameters.length + byId("result-key").selectedIndex];
const grouping = () => groupings[byId("result-colour").selectedIndex - 1];
const groupOf = point => grouping()?.places.get(grouping().of(point)) ?? -1;
const hueOf = group => HUES[group] ?? colour(grouping() ? "faint" : "use");

function fitted(pen, text, width) {
    const share = width / pen.measureText(text).width;
    return share >= 1 ? text : `${text.slice(0, Math.max(Math.floor(text.length * share) - 1, 1))}…`;
}

function drawMeans(pen, parameter, dots, xOfShare, yOf) {
    for (const group of new Set(dots.map(dot => dot.group))) {
        const sums = parameter.values.map(() => ({total: 0, n: 0}));
        for (const {point} of dots.filter(dot => dot.group === group)) {
            const sum = sums[parameter.places.get(parameter.of(point))];
            sum.total += resultOf(point);
            sum.n++;
        }
        pen.strokeStyle = hueOf(group);
        pen.beginPath();
        sums.forEach(({total, n}, place) => {
            const x = xOfShare(parameter.share(parameter.values[place])), y = yOf(total / n);
            if (n && parameter.isNumeric && parameter !== grouping())
                pen.lineTo(x, y);
            else if (n) {
                pen.moveTo(x - 14, y);
                pen.lineTo(x + 14, y);
            }
        });
        pen.stroke();
    }
}

function drawScatter(parameter, shown, scale) {
    const pen = prepare(parameter.canvas, PLOT_HEIGHT + BOTTOM);
    const width = parameter.canvas.clientWidth - GUTTER;
    const xOfShare = share => GUTTER + share * width, yOf = value => (1 - scale.share(value)) * PLOT_HEIGHT;
    for (const [value, label] of scale.ticks) {
        pen.fillStyle = colour("rule");
        pen.fillRect(GUTTER, Math.round(yOf(value)), width, 1);
        drawGutter(pen, label, yOf(value));
    }
    pen.textAlign = "center";
    for (const [value, label] of parameter.ticks)
        pen.fillText(fitted(pen, label, width / parameter.ticks.length - 4),
                     xOfShare(parameter.share(value)), PLOT_HEIGHT + BOTTOM / 2);

    // Points of one value are spread sideways by their ids, so that equal results do not hide.
    const spread = Math.min((parameter.slot ?? 0) * width / 3, 16);
    parameter.dots = shown.filter(point => parameter.of(point) !== null).map(point => ({
        point, group: groupOf(point), y: yOf(resultOf(point)),
        x: xOfShare(parameter.share(parameter.of(point))) + (point[0] * 0.618034 % 1 - 0.5) * spread,
    }));
    const size = shown.length > 2000 ? 2 : 6, hues = [-1, ...HUES.keys()].map(hueOf);
    pen.globalAlpha = 0.6;
    for (const {x, y, group} of parameter.dots) {
        pen.fillStyle = hues[group + 1];
        pen.beginPath();
        pen.arc(x, y, size / 2, 0, 2 * Math.PI);
        pen.fill();
    }
    pen.globalAlpha = 1;
    pen.lineWidth = 1.5;
    if (parameter.values.length <= MOST_LEVELS)
        drawMeans(pen, parameter, parameter.dots, xOfShare, yOf);
}

const settingsOf = point => parameters.filter(parameter => parameter.of(point) !== null)
    .map(parameter => `${parameter.name}=${parameter.of(point)}`).join(", ");

function drawResults() {
    const key = data.results.keys[byId("result-key").selectedIndex];
    const shown = points.filter(point => resultOf(point) !== null).sort((a, b) => resultOf(b) - resultOf(a));
    const scale = numericScale(shown.map(resultOf));
    varied.forEach(parameter => drawScatter(parameter, shown, scale));
    byId("result-legend").replaceChildren(...(grouping()?.values ?? []).flatMap((value, group) => {
        const swatch = element("i", "");
        swatch.style.background = hueOf(group);
        return [swatch, value];
    }));
    const missing = points.length - shown.length, omitted = data.results.total - points.length;
    const unread = data.results.unread;
    byId("result-note").textContent = `A point for each of ${counted(shown.length, "task")}` +
        `${scale.isLog ? ", on a logarithmic scale" : ""}. Lines mark the means.` +
        (missing ? ` Left out: ${counted(missing, "task")} without a finite ${key}.` : "") +
        (unread ? ` Left out: ${counted(unread, "task")} whose result is too large, binary or gone.` : "") +
        (omitted ? ` Left out: the last ${counted(omitted, "task")} by id.` : "");
    byId("result-extremes").replaceChildren(table(
        ["", key, "Id", "Parameters"],
        [["Highest", shown[0]], ["Lowest", shown.at(-1)]].filter(([, point]) => point).map(
            ([label, point]) => [label, formatNumber(resultOf(point)), String(point[0]), settingsOf(point)])));
}

function showPoint(parameter, event) {
    const distance = dot => Math.hypot(dot.x - event.offsetX, dot.y - event.offsetY), tip = byId("tip");
    const [dot] = parameter.dots.filter(dot => distance(dot) <= 6).sort((a, b) => distance(a) - distance(b));
    tip.hidden = !dot;
    if (!dot)
        return;
    tip.replaceChildren(element("b", "", `${dot.point[0]}: ${resultOf(dot.point)}`), `\n${settingsOf(dot.point)}`);
    placeTip(event);
}

function showResults() {
    byId("result-key").append(...data.results.keys.map(key => element("option", "", key)));
    byId("result-colour").append(...groupings.map(({name}) => element("option", "", name)));
    for (const parameter of varied) {
        parameter.canvas = element("canvas", "");
        parameter.canvas.onpointermove = event => showPoint(parameter, event);
        parameter.canvas.onpointerleave = () => byId("tip").hidden = true;
        byId("scatters").append(element("div", "", parameter.canvas, element("h3", "", parameter.name)));
    }
    byId("result-key").onchange = byId("result-colour").onchange = drawResults;
    addEventListener("resize", drawResults);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawResults);
    drawResults();
}

byId("results").hidden = !varied.length && !data.results.problem;
if (data.results.problem)
    byId("results").replaceChildren(element("p", "note", `Results are not plotted: ${data.results.problem}`));
else if (varied.length)
    showResults();
