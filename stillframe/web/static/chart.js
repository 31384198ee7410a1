// Bars or a line in SVG. One measure is drawn at a time, so an axis never mixes units.
// Only positions use floating point: the values that are written out are exact.

import { el, field, fill, setOptions, svg } from "./dom.js";
import { numberText, styleOf } from "./numbers.js";
import { valueText } from "./values.js";

const CHARACTER = 7.4;
const BAR_ROW = 34;
const LINE_HEIGHT = 250;

const scale = (low, high, from, to) => (value) => from + ((value - low) / (high - low || 1)) * (to - from);
const widthOf = (texts) => CHARACTER * Math.max(0, ...texts.map((text) => text.length));
const text = (classes, x, y, anchor, content) => svg(`text${classes}`, { x, y, "text-anchor": anchor }, content);
const tooltip = (point) => svg("title", `${point.label}: ${point.text}`);

function clipped(label, width) {
  const characters = [...label];
  const most = Math.floor(width / CHARACTER);
  return characters.length > most ? `${characters.slice(0, most - 1).join("")}…` : label;
}

/** Zero is always on the axis, so that lengths compare truly. */
function extent(points) {
  const sizes = points.map((point) => point.size ?? 0);
  return [Math.min(0, ...sizes), Math.max(0, ...sizes)];
}

function bars(points, width) {
  const figures = widthOf(points.map((point) => point.text)) + 12;
  const names = Math.min(widthOf(points.map((point) => point.label)) + 18, width * 0.35);
  // Where there is little room, the name and the figure go above their bar.
  const isStacked = width - names - figures < 150;
  const step = isStacked ? BAR_ROW + 14 : BAR_ROW;
  const x = scale(...extent(points), isStacked ? 1 : names, isStacked ? width - 1 : width - figures);
  const shapes = points.map((point, index) => {
    const [baseline, top] = [index * step + 21, index * step + (isStacked ? 28 : 7)];
    const [left, right] = [x(Math.min(0, point.size ?? 0)), x(Math.max(0, point.size ?? 0))];
    const box = { x: left, y: top, width: Math.max(right - left, 1), height: isStacked ? 14 : 20, rx: 2 };
    return svg(
      "g",
      tooltip(point),
      text("", 0, baseline, "start", clipped(point.label, isStacked ? width - figures : names - 10)),
      Boolean(point.size) && svg(point.size < 0 ? "rect.bar.negative" : "rect.bar", box),
      svg("line.axis", { x1: x(0), x2: x(0), y1: top - (isStacked ? 2 : 7), y2: top + (isStacked ? 16 : 27) }),
      text(".value", width, baseline, "end", point.text),
    );
  });
  return { height: points.length * step, shapes };
}

function roundTicks(low, high, isWhole) {
  const rough = (high - low || 1) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(isWhole ? 1 : 0, power * [1, 2, 5, 10].find((factor) => factor * power >= rough));
  const first = Math.floor(low / step);
  const count = Math.max(1, Math.ceil(high / step) - first) + 1;
  return Array.from({ length: count }, (_, index) => Number(((first + index) * step).toPrecision(12)));
}

function line(unsorted, width, style) {
  const points = unsorted.map((point) => ({ ...point, time: Date.parse(point.label) })).sort((a, b) => a.time - b.time);
  const ticks = roundTicks(
    ...extent(points),
    points.every((point) => Number.isInteger(point.size ?? 0)),
  );
  const tickTexts = ticks.map((tick) => numberText(tick, style).replace(/\.0+$/, ""));
  const left = Math.min(widthOf(tickTexts) + 12, width / 2);
  const x = scale(points[0].time, points.at(-1).time, left + 6, width - 6);
  const y = scale(ticks[0], ticks.at(-1), LINE_HEIGHT - 30, 10);
  const grid = ticks.map((tick, index) => [
    svg(tick ? "line.grid" : "line.axis", { x1: left, x2: width, y1: y(tick), y2: y(tick) }),
    text(".tick", left - 8, y(tick) + 4, "end", tickTexts[index]),
  ]);
  // NULL is unknown, not zero, so the line breaks there.
  const steps = points.map((point, index) =>
    point.size === null ? "" : `${points[index - 1]?.size == null ? "M" : "L"}${x(point.time)} ${y(point.size)}`,
  );
  const dots = points
    .filter((point) => point.size !== null)
    .map((point) =>
      svg("circle.dot", { cx: x(point.time), cy: y(point.size), r: points.length > 60 ? 1.5 : 3.5 }, tooltip(point)),
    );
  return {
    height: LINE_HEIGHT,
    shapes: [grid, dateLabels(points, x, width), svg("path.line", { d: steps.join("") }), dots],
  };
}

/** The first and last dates, and as many between them as fit. */
function dateLabels(points, x, width) {
  const room = widthOf([points[0].label]);
  const label = (point, at, anchor) => text(".tick", at, LINE_HEIGHT - 8, anchor, point.label);
  const start = Math.min(x(points[0].time) - 6, width - 2 * room);
  const labels = [label(points[0], Math.max(0, start), "start"), label(points.at(-1), width, "end")];
  let taken = start + room;
  for (const point of points) {
    const at = x(point.time);
    if (at - room / 2 > taken + 16 && at + room / 2 < width - room - 16) {
      labels.push(label(point, at, "middle"));
      taken = at + room / 2;
    }
  }
  return labels;
}

/** Returns the figure, and a function that redraws it in the stored or the larger unit. */
export function chart({ columns, rows }, plan) {
  const caption = el("h3");
  const canvas = el("div.canvas");
  const measure = el("select", { onchange: () => draw() });
  setOptions(
    measure,
    plan.measures.map((at) => [String(at), columns[at].name]),
    String(plan.first),
  );
  let [width, stored] = [640, false];

  function draw() {
    const at = Number(measure.value);
    const style = styleOf(columns[at], stored);
    const points = rows.map((row) => ({
      label: plan.labels.map((position) => valueText(row[position])).join(" · "),
      size: row[at] === null ? null : Number(row[at]),
      text: row[at] === null ? "NULL" : numberText(row[at], style),
    }));
    const by = plan.labels.map((position) => columns[position].name).join(" and ");
    fill(caption, columns[at].name, el("span.muted", style.unit && ` in ${style.unit},`, ` by ${by}`));
    const { height, shapes } = (plan.kind === "line" ? line : bars)(points, width, style);
    const label = `Chart of ${caption.textContent}. The table has the same values.`;
    fill(canvas, svg("svg", { viewBox: `0 0 ${width} ${height}`, height, role: "img", "aria-label": label }, shapes));
  }

  // Drawn at its real width, so that the text keeps its size on a phone.
  new ResizeObserver(() => {
    if (!canvas.clientWidth || canvas.clientWidth === width) return;
    width = canvas.clientWidth;
    requestAnimationFrame(draw);
  }).observe(canvas);
  draw();
  return {
    node: el("figure.chart", el("figcaption", caption, plan.measures.length > 1 && field("Chart", measure)), canvas),
    showStored(wanted) {
      stored = wanted;
      draw();
    },
  };
}
