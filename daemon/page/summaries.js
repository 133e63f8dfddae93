// summaries.js: an event log's scalars as plots, and its images, one card for each tag.

import { getJson, showCurl } from "./api.js";
import { abridged, empty, failure, fill, h, notice } from "./dom.js";
import { Sieve } from "./lists.js";
import { Log, picturesIn, tagOf } from "./log.js";
import { Plot } from "./plot.js";
import { adjust, href } from "./route.js";
import { count, nameText, plural, rounded } from "./text.js";
import { picture } from "./values.js";

const CARDS_PER_PAGE = 24;
const REDRAW_MS = 300;
// A redraw passes over all points, so they get rarer as the log gets longer.
const REDRAW_MS_PER_EVENT = 0.005;

function scalarCard(series, file) {
  const { tag, steps, values, offsets } = series;
  const [value, step, about] = [h("strong"), h("span.muted"), h("p.muted")];
  const plot = new Plot({
    label: `${nameText(tag)} by step. The arrow keys choose a point, and Enter opens its record`,
    onPoint(point) {
      fill(value, rounded(values.at(point), 6));
      fill(step, `at step ${count(steps.at(point))}`);
    },
    onPick: (point) => (location.hash = href("records", { file, offset: offsets[point] })),
  });
  let drawn = "";
  function update(route) {
    const isLogarithmic = route.text("scale") === "log";
    if (drawn === (drawn = `${values.length} ${isLogarithmic}`)) return;
    plot.set(steps, values, isLogarithmic);
    const tally = (test, words) => {
      const found = values.reduce((sum, each) => sum + test(each), 0);
      return found > 0 && h("span.odd", ` · ${count(found)} ${words}`);
    };
    fill(
      about,
      plural(values.length, "point"),
      tally(Number.isNaN, "NaN"),
      tally((each) => Math.abs(each) === Infinity, "infinite"),
      isLogarithmic && tally((each) => each <= 0 && each > -Infinity, "not positive"),
    );
  }
  const head = h("header", h("h2", nameText(tag)), h("span.reading", value, " ", step));
  return { element: h("section.card.chart", head, plot.element, about), update };
}

function imageCard({ tag, steps, offsets }, file, life) {
  const [step, output] = [h("a.reading"), h("div")];
  const label = `Step of ${nameText(tag)}`;
  const slider = h("input", { type: "range", max: 0, "aria-label": label, input: load });
  let loading = new AbortController();
  let known = 0;

  async function load() {
    loading.abort();
    loading = new AbortController();
    const signal = AbortSignal.any([life, loading.signal]);
    const offset = offsets[slider.value];
    step.href = href("records", { file, offset });
    fill(step, `step ${count(steps[slider.value])}`);
    try {
      const event = (await getJson("records", { file, offset, format: "json" }, signal)).value;
      const found = event.summary.value.filter((value) => tagOf(value) === tag).flatMap(picturesIn);
      const draw = (base64) => picture(base64) ?? h("span.badge.bad", "not a picture");
      fill(output, abridged(h("div.items"), found, 12, draw));
    } catch (error) {
      if (!signal.aborted) fill(output, failure(error));
    }
  }

  // A slider at its end stays there as the log grows.
  function update() {
    if (known === steps.length) return;
    const wasAtEnd = slider.value === slider.max;
    known = steps.length;
    slider.max = known - 1;
    slider.hidden = known === 1;
    if (!wasAtEnd) return;
    slider.value = slider.max;
    load();
  }
  const head = h("header", h("h2", nameText(tag)), step);
  return { element: h("section.card.chart", head, slider, output), update };
}

function troubles({ skipped, end }) {
  const [first] = skipped;
  const words = `${plural(skipped.length, "record")} could not be read. The first: `;
  // The frame around the view tells of a file that stops short.
  const isPlain = !end || end.code === "out_of_range" || end.code === "incomplete";
  return [first && notice(first.code, words, first.message), !isPlain && failure(end)];
}

const summaryView = (kind, makeCard, makeControl) => (file, life, frame) => {
  const log = new Log(file);
  const cards = new WeakMap();
  const sieve = new Sieve("Filter tags", CARDS_PER_PAGE);
  const control = makeControl?.();
  const [status, problems, output] = [h("span.status"), h("div.stack"), h("div.cards")];
  let route = null;
  let timer = null;
  let info = null;
  let reported = "";

  function render() {
    clearTimeout(timer);
    timer = null;
    if (life.aborted) return;
    const all = [...log[kind].values()].sort((a, b) =>
      a.tag.localeCompare(b.tag, "en", { numeric: true }),
    );
    const shown = sieve
      .pick(route, all, (series) => series.tag)
      .map((series) => {
        if (!cards.has(series)) cards.set(series, makeCard(series, file, life));
        return cards.get(series);
      });
    // Cards that stay are not moved, so that they keep the focus.
    if (shown.length === 0) {
      const nothing = all.length ? "No tag matches." : `This file has no ${kind}.`;
      fill(output, (log.end || all.length > 0) && empty(nothing));
    } else if (
      shown.length !== output.children.length ||
      shown.some((card, i) => card.element !== output.children[i])
    ) {
      fill(
        output,
        shown.map((card) => card.element),
      );
    }
    for (const card of shown) card.update(route);

    const share =
      info?.end_offset > log.offset ? ` ${Math.floor((100 * log.offset) / info.end_offset)}%` : "";
    const isLive = ["out_of_range", "incomplete"].includes(log.end?.code);
    const state = log.end ? (isLive ? " · following" : "") : ` · reading${share}`;
    const others = log.otherRecords > 0 && `, ${plural(log.otherRecords, "other record")}`;
    fill(status, plural(log.events, "event"), others, state);
    status.classList.toggle("live", isLive);
    const report = `${log.offset} ${log.skipped.length} ${log.end?.code}`;
    if (log.end && reported !== report) {
      reported = report;
      fill(problems, troubles(log));
      frame.refresh();
    }
  }

  frame.onInfo = (latest) => (info = latest);
  frame.offerLogTabs();
  function onChange() {
    if (log.end) render();
    else timer ??= setTimeout(render, REDRAW_MS + REDRAW_MS_PER_EVENT * log.events);
  }
  log.follow(life, onChange).catch((error) => fill(problems, failure(error)));

  const toolbar = h("div.toolbar", sieve.input, control?.element, status, sieve.pager);
  return {
    element: h("div.stack", toolbar, problems, output),
    output,
    show(latest) {
      route = latest;
      showCurl("records", { file, offset: 0, count: 10000, format: "json" });
      control?.update(route);
      render();
    },
  };
};

function scaleControl() {
  const change = () => adjust({ scale: box.checked ? "log" : null });
  const box = h("input", { id: "scale", type: "checkbox", change });
  const update = (route) => (box.checked = route.text("scale") === "log");
  return { element: h("label.field", box, h("span", "Log scale")), update };
}

export const scalarsView = summaryView("scalars", scalarCard, scaleControl);
export const imagesView = summaryView("images", imageCard);
