// Draws each figure of a page with uPlot, from the JSON that `chart_data.py` put inside it.
// Charts that share an x label zoom together, and paths show only the time that is zoomed to.
// Users' text only ever reaches the page through textContent or the canvas.
"use strict";

const FONT = "11.5px system-ui, sans-serif";
const INK = "#5b6675";
const NEAR_PIXELS = 6; // How close the pointer must be to an event's mark to read it.
const DENSE_POINTS = 1000; // A line with more is drawn one pixel wide, which is many times quicker to paint.
const ratio = devicePixelRatio;
const groups = new Map(); // By x label: {full, shown, plots, paths}.

function numbers(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return Array.from(new Float32Array(bytes.buffer), (value) => (Number.isFinite(value) ? value : null));
}

function short(value, digits = 4) {
  if (value == null) return "–";
  const size = Math.abs(value);
  const exponential = size >= 1e6 || (size < 1e-4 && size > 0);
  return exponential ? Number(value.toPrecision(digits)).toExponential() : `${Number(value.toPrecision(digits))}`;
}

function groupOf(label) {
  if (!groups.has(label)) groups.set(label, { full: [Infinity, -Infinity], shown: null, plots: [], paths: [] });
  return groups.get(label);
}

function zoom(group, range) {
  group.shown = range;
  const [min, max] = range ?? group.full;
  for (const plot of group.plots) {
    plot.setSelect({ width: 0, height: 0 }, false);
    plot.setScale("x", { min, max });
  }
  for (const path of group.paths) path.redraw(true);
}

function yRange(chart, low, high) {
  const levels = [low, high, ...chart.y_marks.map((mark) => mark.at)].filter((level) => level != null);
  if (!chart.log_y && chart.series.some((series) => series.style === "bars")) levels.push(0);
  const usable = chart.log_y ? levels.filter((level) => level > 0).map(Math.log10) : levels;
  const [least, most] = usable.length ? [Math.min(...usable), Math.max(...usable)] : [0, 1];
  const smallest = chart.log_y ? 0.4 : Math.max(0.02 * Math.abs(most), 1e-3); // A constant needs a range too.
  const spare = Math.max(0.08 * (most - least), (smallest - (most - least)) / 2);
  if (chart.log_y) return [10 ** (least - spare), 10 ** (most + spare)];
  return [least === 0 ? 0 : least - spare, most + spare];
}

function logTicks(plot, axis, min, max) {
  const decades = Math.log10(max / min);
  const digits = decades < 1 ? [1, 1.5, 2, 3, 5, 7] : decades < 2.7 ? [1, 2, 5] : [1];
  const ticks = [];
  for (let power = Math.floor(Math.log10(min)); power <= Math.log10(max); power += Math.ceil(decades / 7)) {
    ticks.push(...digits.map((digit) => digit * 10 ** power));
  }
  return ticks.filter((tick) => min <= tick && tick <= max);
}

function axis(label, extra) {
  const values = (plot, ticks) => ticks.map((tick) => short(tick, 6));
  const lines = { grid: { stroke: "#eceef2", width: 1 }, ticks: { show: false } };
  return { label, values, stroke: INK, font: FONT, labelFont: FONT, labelSize: 18, ...lines, ...extra };
}

function drawStretches(plot, chart) {
  const { left, top, width, height } = plot.bbox;
  plot.ctx.save();
  for (const stretch of chart.stretches) {
    const start = Math.max(plot.valToPos(stretch.start, "x", true), left);
    const end = Math.min(plot.valToPos(stretch.end, "x", true), left + width);
    plot.ctx.fillStyle = stretch.colour;
    if (end > start) plot.ctx.fillRect(start, top, end - start, height);
  }
  plot.ctx.restore();
}

function drawMarks(plot, chart) {
  const { left, top, width, height } = plot.bbox;
  const pen = plot.ctx;
  pen.save();
  pen.font = FONT.replace("11.5", 11.5 * ratio);
  pen.textAlign = "right";
  pen.textBaseline = "bottom";
  for (const mark of chart.x_marks) {
    const x = plot.valToPos(mark.at, "x", true);
    if (x < left || x > left + width) continue;
    pen.fillStyle = mark.colour;
    pen.fillRect(x, top, ratio, height);
    pen.fill(new Path2D(`M${x} ${top}l${-4 * ratio} ${-7 * ratio}h${9 * ratio}z`));
  }
  for (const mark of chart.y_marks.filter((each) => each.label)) {
    const y = plot.valToPos(mark.at, "y", true);
    pen.fillStyle = mark.colour;
    for (let x = left; x < left + width; x += 5 * ratio) pen.fillRect(x, y, 2 * ratio, ratio);
    pen.fillStyle = INK;
    pen.fillText(mark.label, left + width - 4, y - 2);
  }
  pen.restore();
}

function whatIsAt(plot, chart) {
  const left = plot.cursor.left;
  if (!(left >= 0)) return "";
  const x = plot.posToVal(left, "x");
  const marks = chart.x_marks.filter((mark) => Math.abs(plot.valToPos(mark.at, "x") - left) < NEAR_PIXELS);
  const stretches = chart.stretches.filter((stretch) => stretch.start <= x && x < stretch.end);
  return [...marks.slice(0, 3), ...stretches].map((item) => item.label).join(" ").trim();
}

// Series are joined on one x. A series is undefined where it has no point, and null where it has a gap.
function nearestPoint(plot, series, index) {
  const values = plot.data[series];
  for (let away = 0; away < values.length; away++) {
    if (values[index - away] !== undefined) return index - away;
    if (values[index + away] !== undefined) return index + away;
  }
  return index;
}

function lineOptions(series, bars) {
  const options = { label: series.label, stroke: series.colour, value: (plot, value) => short(value) };
  const width = series.x.length > DENSE_POINTS ? 1 : 1.5;
  options.width = series.style === "guide" ? 7 : width;
  options.points = { show: series.style === "points" && series.x.length <= 100, fill: series.colour };
  if (series.style === "dashed") options.dash = [5 * ratio, 4 * ratio];
  if (series.style === "bars") {
    const share = 0.8 / bars.length;
    const x0 = (plot) => plot.data[0].map((x) => x - 0.4 + bars.indexOf(series) * share);
    const disp = { x0: { unit: 1, values: x0 }, size: { unit: 1, values: () => [share] } };
    Object.assign(options, { fill: series.colour, width: 0, paths: uPlot.paths.bars({ disp }) });
  }
  return options;
}

function overX(chart, size, holder, note) {
  const group = groupOf(chart.x_label);
  const bars = chart.series.filter((series) => series.style === "bars");
  const tables = chart.series.map((series) => [series.x, series.y, ...series.band]);
  const series = [{ label: chart.x_label, value: (plot, value) => short(value, 6) }];
  const bands = [];
  for (const each of chart.series) {
    series.push(lineOptions(each, bars));
    if (each.band.length) {
      bands.push({ series: [series.length + 1, series.length], fill: `${each.colour}2e` });
      series.push(...each.band.map(() => ({ class: "edge", stroke: "#0000", points: { show: false } })));
    }
  }
  const select = (plot) => {
    const { left, width } = plot.select;
    if (width > 0) zoom(group, [plot.posToVal(left, "x"), plot.posToVal(left + width, "x")]);
  };
  const whole = chart.whole_x ? { incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 1e4, 1e5, 1e6, 1e7], space: 36 } : {};
  const logarithmic = chart.log_y ? { splits: logTicks, filter: (plot, ticks) => ticks } : {};
  const options = {
    ...size,
    series,
    bands,
    padding: [10, 12, 0, 0],
    legend: { show: tables.length > 0 },
    scales: {
      x: { time: false, range: () => group.shown ?? group.full },
      y: { distr: chart.log_y ? 3 : 1, range: (plot, low, high) => yRange(chart, low, high) },
    },
    axes: [axis(chart.x_label, { size: 24, ...whole }), axis(chart.y_label, { size: 46, space: 26, ...logarithmic })],
    cursor: {
      y: false,
      dataIdx: nearestPoint,
      drag: { setScale: false },
      sync: { key: chart.x_label, filters: { pub: (type) => type === "mousemove", sub: () => true } },
    },
    hooks: {
      drawClear: [(plot) => drawStretches(plot, chart)],
      draw: [(plot) => drawMarks(plot, chart)],
      setCursor: [(plot) => (note.textContent = whatIsAt(plot, chart))],
      setSelect: [select],
    },
  };
  if (!tables.length) {
    options.series.push({});
    Object.assign(options.axes[1], { values: () => [], grid: { show: false } });
  }
  const plot = new uPlot(options, tables.length ? uPlot.join(tables) : [group.full, [null, null]], holder);
  plot.over.addEventListener("dblclick", () => zoom(group, null));
  group.plots.push(plot);
  return plot;
}

// A curve that doubles back, such as a path. uPlot draws the axes, and takes each line as a Path2D.
function curve(chart, size, holder, note) {
  const times = groupOf(chart.shade_label);
  const shown = (series, index) => {
    const time = series.shade?.[index];
    return !times.shown || time == null || (times.shown[0] <= time && time <= times.shown[1]);
  };
  const trace = (series) => (plot) => {
    const stroke = new Path2D();
    let down = false;
    series.x.forEach((x, index) => {
      const drawn = x != null && series.y[index] != null && shown(series, index);
      const point = [plot.valToPos(x, "x", true), plot.valToPos(series.y[index], "y", true)];
      if (drawn) down ? stroke.lineTo(...point) : stroke.moveTo(...point);
      down = drawn;
    });
    return { stroke };
  };
  const range = (name) => (plot) => {
    const pixels = { x: plot.width - 76, y: plot.height - 52 }; // Less the axes and the padding.
    const scale = (key) => (1.12 * Math.max(chart.range[key][1] - chart.range[key][0], 0.01)) / pixels[key];
    const half = ((chart.equal ? Math.max(scale("x"), scale("y")) : scale(name)) * pixels[name]) / 2;
    const middle = (chart.range[name][0] + chart.range[name][1]) / 2;
    return [middle - half, middle + half];
  };
  const point = (plot) => {
    const { left, top } = plot.cursor;
    const [x, y] = [plot.posToVal(left, "x"), plot.posToVal(top, "y")];
    note.textContent = left >= 0 ? `${chart.x_label}: ${x.toFixed(3)}, ${chart.y_label}: ${y.toFixed(3)}` : "";
  };
  const options = {
    ...size,
    series: [{}, ...chart.series.map((each) => ({ ...lineOptions(each, []), paths: trace(each), points: { show: false } }))],
    padding: [10, 12, 0, 0],
    legend: { show: false },
    scales: { x: { time: false, range: range("x") }, y: { range: range("y") } },
    axes: [axis(chart.x_label, { size: 24 }), axis(chart.y_label, { size: 46, space: 26 })],
    cursor: { drag: { x: false }, points: { show: false } },
    hooks: { setCursor: [point] },
  };
  const plot = new uPlot(options, [chart.range.x, ...chart.series.map(() => chart.range.y)], holder);
  times.paths.push(plot);
  return plot;
}

const figures = [...document.querySelectorAll(".chart")].map((holder) => {
  const chart = JSON.parse(holder.querySelector("script").textContent);
  for (const series of chart.series) {
    Object.assign(series, { x: numbers(series.x), y: numbers(series.y), band: series.band.map(numbers) });
    series.shade &&= numbers(series.shade);
  }
  if (!chart.curve) {
    const group = groupOf(chart.x_label);
    group.full = [Math.min(group.full[0], chart.range.x[0]), Math.max(group.full[1], chart.range.x[1])];
  }
  return { holder, chart, size: { width: holder.clientWidth, height: chart.height } };
});

for (const { holder, chart, size } of figures) {
  const note = Object.assign(document.createElement("p"), { className: "note" });
  holder.plot = (chart.curve ? curve : overX)(chart, size, holder, note);
  holder.plot.over.append(note);
}

function fit() {
  for (const { holder, chart } of figures) {
    if (holder.plot.width === holder.clientWidth) continue;
    holder.plot.setSize({ width: holder.clientWidth, height: chart.height });
    holder.plot.redraw(true);
  }
}

fit(); // The page may have gained a scroll bar.
addEventListener("resize", fit);
addEventListener("beforeprint", fit);
