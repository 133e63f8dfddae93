// graph.js: the ops of a graph, with their tensors and the source lines that made them.

import { getText, showCurl } from "./api.js";
import { abridged, empty, facts, fill, h, notice } from "./dom.js";
import { Panes, Sieve } from "./lists.js";
import { href } from "./route.js";
import { nameText, plural } from "./text.js";

const OPS_PER_PAGE = 100;
const CONTEXT_LINES = 2;
const LONGEST_STATEMENT = 40;

class Graph {
  #lines = new Map();

  constructor({ ops = [], files = [] }) {
    this.ops = ops.map((op, number) => ({ name: "", opType: "", traceback: [], ...op, number }));
    this.files = new Map(files.map((file) => [file.filePath, file]));
    this.byName = Map.groupBy(this.ops, (op) => op.name);
  }

  /** A dump has many graphs, and names are unique only within one. A consumer follows its input. */
  consumer(name, of) {
    const namesakes = this.byName.get(name) ?? [];
    return namesakes.find((op) => op.number > of.number) ?? namesakes.at(-1);
  }

  /** The ops that feed `op`. TraceInfo does not tell which of them feeds which input. */
  producers(op) {
    const feeds = (tensor) => tensor.consumers?.includes(op.name);
    const named = this.ops.filter((other) => other.outputs?.some(feeds));
    return named.filter((other) => this.consumer(op.name, other) === op);
  }

  /** The lines of a file, or none if the dump lacks them. */
  lines(path) {
    if (!this.#lines.has(path)) {
      this.#lines.set(path, this.files.get(path)?.sourceCode?.split(/\r?\n/) ?? []);
    }
    return this.#lines.get(path);
  }

  /** The first and last line, from 0, of the statement around `line`. */
  statement(path, line) {
    const all = Object.entries(this.files.get(path)?.multilineStatements ?? {});
    const around = all.filter(
      ([end, start]) => start <= line && line <= end && end - start < LONGEST_STATEMENT,
    );
    return [
      Math.min(line, ...around.map(([, start]) => start)),
      Math.max(line, ...around.map(([end]) => end)),
    ];
  }
}

const placeOf = ({ filePath = "", lineNumber = 0 }) => `${nameText(filePath)}:${lineNumber}`;

function kindOf({ opType, traceback }) {
  if (traceback.length === 0) return opType;
  return `${opType} · ${placeOf(traceback.at(-1)).split("/").at(-1)}`;
}

function sourceOf(graph, frame) {
  const lines = graph.lines(frame.filePath);
  const [start, end] = graph.statement(frame.filePath, (frame.lineNumber ?? 0) - 1);
  const from = Math.max(start - CONTEXT_LINES, 0);
  const shown =
    start >= 0 && start < lines.length ? lines.slice(from, end + CONTEXT_LINES + 1) : [];
  const row = (text, i) =>
    h(
      from + i >= start && from + i <= end ? "mark" : "div",
      h("span.line-number", from + i + 1),
      text,
    );
  return h(
    "div.source",
    h("p", placeOf(frame)),
    shown.length > 0 && h("pre", h("code", shown.map(row))),
  );
}

function tensorList(title, tensors = [], linkTo) {
  const row = ({ dtype, shape, consumers = [] }, i) => {
    const dimensions =
      shape && ` [${shape.map((length) => (length < 0 ? "?" : length)).join(", ")}]`;
    const users =
      linkTo && consumers.length > 0 && abridged(h("span.links", "→ "), consumers, 8, linkTo);
    return h(
      "div.step",
      h("span.muted", i),
      h("div", h("code", dtype ?? "unknown type", dimensions), " ", users),
    );
  };
  return tensors.length > 0 && h("section", h("h3", title), abridged(h("div"), tensors, 16, row));
}

function detailOf(graph, op, route) {
  const link = (name, target) => {
    const address = target && route.with({ op: target.number, page: null });
    return [h("a", { href: address }, nameText(name)), " "];
  };
  const linkTo = (name) => link(name, graph.consumer(name, op));
  const producers = graph.producers(op);
  const feeders = abridged(h("p.links"), producers, 8, (other) => link(other.name, other));
  const frames = op.traceback.toReversed();
  const sources = frames.length
    ? abridged(h("div.stack"), frames, 6, (frame) => sourceOf(graph, frame))
    : h(
        "p.muted",
        "None is recorded. A dump by tf.debugging.experimental.enable_dump_debug_info has it.",
      );
  return [
    h(
      "header",
      h("h2", nameText(op.name)),
      facts([["type", op.opType], op.device && ["device", op.device]]),
    ),
    h(
      "div.padded.stack",
      producers.length > 0 && h("section", h("h3", "Fed by"), feeders),
      tensorList("Inputs", op.inputs),
      tensorList("Outputs", op.outputs, linkTo),
      h("section", h("h3", frames.length > 1 ? "Source, innermost call first" : "Source"), sources),
    ),
  ];
}

export function graphView(file, life) {
  const sieve = new Sieve("Filter by name, type or source", OPS_PER_PAGE);
  const panes = new Panes("Ops");
  const [status, warning, output] = [h("span.status"), h("div"), h("div")];

  async function load() {
    const { headers, text } = await getText("trace/graph", { file }, life);
    if (headers.get("Record-Incomplete") === "true") {
      fill(
        warning,
        notice("incomplete", "The file stops inside a record. This is what came before."),
      );
    }
    return new Graph(JSON.parse(text));
  }
  let loading = null;

  async function show(route, signal) {
    showCurl("trace/graph", { file });
    const graph = await (loading ??= load());
    signal.throwIfAborted();
    fill(status, plural(graph.ops.length, "op"));
    const chosen = graph.ops[parseInt(route.text("op"))];
    const shown = sieve.pick(route, graph.ops, (op) => `${op.name} ${kindOf(op)}`, chosen);
    const current = chosen ?? shown[0];
    const nothing = graph.ops.length ? "No op matches." : "This file has no graph.";
    if (!current) return fill(output, empty(nothing));
    const describe = (op) => [
      route.with({ op: op.number }),
      h("span", nameText(op.name)),
      h("span.muted", kindOf(op)),
    ];
    panes.show(output, shown, current, describe, detailOf(graph, current, route));
  }

  const definitions = h("a", { href: href("ops", { file }) }, "Op definitions");
  const toolbar = h("div.toolbar", sieve.input, status, definitions, sieve.pager);
  return { element: h("div.stack", toolbar, warning, output), output, show };
}
