// plot.js: a line plot of any number of points. Those that share a pixel column are drawn as one.

import { fill, h, svg } from "./dom.js";
import { rounded } from "./text.js";

const HEIGHT = 190;
const MARGIN = { top: 10, right: 14, bottom: 24 };
const NARROWEST = 160;
const LETTER_WIDTH = 6.5;
const FEW_POINTS = 40;

function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return low <= high ? [low, high] : [0, 1];
}

/** Maps [low, high] onto [from, to]. Halves keep the widest ranges finite. */
function scale([low, high], from, to) {
  const span = high / 2 - low / 2;
  return (value) => from + (to - from) * (span > 0 ? (value / 2 - low / 2) / span : 0.5);
}

/** About `wanted` round values, from `low` or below to `high` or above. */
function ticks([low, high], wanted, smallestStep = 0) {
  if (low === high) return [low];
  const rough = Math.max(high / wanted - low / wanted, smallestStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power * 1.3 >= rough);
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step)];
  if (!Number.isFinite(first * step + last * step)) return [low, high];
  return Array.from({ length: last - first + 1 }, (_, i) => (first + i) * step);
}

/** For each pixel column with points, their numbers: first, lowest, highest, last and any odd one. */
function columnsOf(xs, ys, x) {
  const columns = [];
  xs.forEach((value, i) => {
    const column = (columns[Math.round(x(value))] ??= {});
    if (!Number.isFinite(ys[i])) {
      column.odd = i;
      return;
    }
    column.first ??= i;
    column.last = i;
    if (!(ys[column.lowest] <= ys[i])) column.lowest = i;
    if (!(ys[column.highest] >= ys[i])) column.highest = i;
  });
  return columns.filter(Boolean);
}

const shortNumber = new Intl.NumberFormat("en-US", {
  notation: "compact",
  maximumSignificantDigits: 6,
});

export class Plot {
  #data = null;
  #stops = [];
  #at = -1;
  #place = null;

  /** onPoint(number) tells of the point under the cursor, or of -1; onPick, of a click on it. */
  constructor({ label, onPoint, onPick, xText = shortNumber.format, yText = rounded, fromZero }) {
    Object.assign(this, { onPoint, xText, yText, fromZero });
    this.cursor = svg("circle.cursor", { r: 4, visibility: "hidden" });
    this.canvas = svg("svg", { height: HEIGHT, "aria-hidden": "true" });
    const pick = () => this.#at >= 0 && onPick?.(this.#stops[this.#at]);
    const leave = () => this.#moveTo(-1);
    const listeners = { pointermove: (event) => this.#hover(event), pointerleave: leave };
    Object.assign(listeners, {
      blur: leave,
      click: pick,
      keydown: (event) => this.#key(event, pick),
    });
    const attributes = { tabindex: 0, role: "img", "aria-label": label, ...listeners };
    this.element = h("div.plot", attributes, this.canvas);
    new ResizeObserver(() => this.#draw()).observe(this.element);
  }

  /** Values that are not finite, or that a logarithmic axis cannot show, are marked at the top. */
  set(xs, values, isLogarithmic = false) {
    this.#data = { xs, ys: isLogarithmic ? values.map(Math.log10) : values, isLogarithmic };
    this.#draw();
  }

  #hover(event) {
    const x = event.clientX - this.element.getBoundingClientRect().left;
    const distances = this.#stops.map((point) => Math.abs(this.#place(point)[0] - x));
    this.#moveTo(distances.indexOf(Math.min(...distances)));
  }

  #key(event, pick) {
    const last = this.#stops.length - 1;
    const from = this.#at < 0 ? last + 1 : this.#at;
    const to = { ArrowLeft: from - 1, ArrowRight: from + 1, Home: 0, End: last }[event.key];
    if (event.key === "Enter") pick();
    if (to === undefined || event.altKey) return;
    event.preventDefault();
    this.#moveTo(Math.min(Math.max(to, 0), last));
  }

  #moveTo(at) {
    this.#at = at < this.#stops.length ? at : -1;
    const point = this.#stops[this.#at] ?? -1;
    this.cursor.setAttribute("visibility", point < 0 ? "hidden" : "visible");
    if (point >= 0) this.cursor.setAttribute("transform", `translate(${this.#place(point)})`);
    this.onPoint(point);
  }

  #axes(x, y, xRange, yLabels, [x1, x2]) {
    const rows = [...yLabels].map(([tick, label]) => [
      svg("line.grid", { x1, x2, y1: y(tick), y2: y(tick) }),
      svg("text.y", { x: x1 - 8, y: y(tick) }, label),
    ]);
    const isInside = (tick) => tick >= xRange[0] && tick <= xRange[1];
    const labels = ticks(xRange, Math.ceil((x2 - x1) / 85), 1)
      .filter(isInside)
      .map((tick) => svg("text.x", { x: x(tick), y: HEIGHT - 6 }, this.xText(tick)));
    return [rows, labels];
  }

  #draw() {
    const width = this.element.clientWidth;
    if (!this.#data || width < NARROWEST) return;
    const { xs, ys, isLogarithmic } = this.#data;
    const [xRange, yRange] = [extent(xs), extent(ys)];
    if (this.fromZero) yRange.splice(0, 2, 0, Math.max(yRange[1], 4));
    const hasWholePowers = isLogarithmic && yRange[1] - yRange[0] >= 2;
    const yTicks = ticks(yRange, 4, hasWholePowers ? 1 : 0);
    const digits = Math.min(Math.max(2 - Math.floor(Math.log10(yRange[1] - yRange[0])), 3), 9);
    const labelOf = (tick) =>
      this.yText(isLogarithmic ? Number((10 ** tick).toPrecision(digits)) : tick, 9);
    const yLabels = new Map(yTicks.map((tick) => [tick, labelOf(tick)]));
    const letters = Math.max(4, ...[...yLabels.values()].map((label) => label.length));
    const edges = [22 + letters * LETTER_WIDTH, width - MARGIN.right];
    const x = scale(xRange, ...edges);
    const y = scale([yTicks[0], yTicks.at(-1)], HEIGHT - MARGIN.bottom, MARGIN.top);
    this.#place = (i) => [x(xs[i]), Number.isFinite(ys[i]) ? y(ys[i]) : MARGIN.top];
    const at = (i) => this.#place(i).map((pixel) => pixel.toFixed(1));

    const columns = columnsOf(xs, ys, x);
    let [line, dots, marks, isBroken] = ["", "", "", true];
    for (const { first, lowest, highest, last, odd } of columns) {
      if (odd !== undefined) marks += `M${at(odd)[0]},${MARGIN.top - 4}v8`;
      if (first !== undefined) {
        line += `${isBroken ? "M" : "L"}${[first, lowest, highest, last].map(at).join("L")}`;
        if (xs.length <= FEW_POINTS && !this.fromZero) dots += `M${at(last)}h0`;
      }
      isBroken = first === undefined;
    }
    this.#stops = columns.map((column) => column.odd ?? column.last);
    const paths = Object.entries({ line, dots, marks }).map(([name, d]) =>
      svg(`path.${name}`, { d }),
    );
    fill(this.canvas, this.#axes(x, y, xRange, yLabels, edges), paths, this.cursor);
    this.#moveTo(this.#at);
  }
}
