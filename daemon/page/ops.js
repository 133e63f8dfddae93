// ops.js: the op registry: the daemon's own operations, or those that a file's meta graph defines.

import { getJson, showCurl } from "./api.js";
import { empty, fill, h } from "./dom.js";
import { Panes, Sieve } from "./lists.js";
import { percentEncode } from "./text.js";
import { tree } from "./values.js";

const NAMES_PER_PAGE = 100;

function argumentList(title, definitions = [], notes = []) {
  const row = ({ name, type, typeAttr, typeListAttr, description }) => {
    const note = notes.find((each) => each.name === name)?.description ?? description;
    const kind = h("span.muted", type ?? typeAttr ?? typeListAttr);
    return h("div.feature", h("div", h("h3", name), kind), h("p.text", note));
  };
  return definitions.length > 0 && [h("h3.band", title), definitions.map(row)];
}

function detailOf({ op_def: op, api_def: api }) {
  const texts = [api.summary, api.description].filter(Boolean).map((text) => h("p.text", text));
  return [
    h("header", h("h2", op.name)),
    texts.length > 0 && h("div.padded.stack", texts),
    argumentList("Inputs", op.inputArg, api.inArg),
    argumentList("Outputs", op.outputArg, api.outArg),
    argumentList("Attributes", op.attr, api.attr),
    h("details.padded", h("summary", "The whole definition"), tree({ op, api })),
  ];
}

export function opsView(file, life) {
  const sieve = new Sieve("Filter by name", NAMES_PER_PAGE);
  const panes = new Panes("Operations");
  const output = h("div");
  let loading = null;

  async function show(route, signal) {
    showCurl("ops", { file });
    const { op_names: names } = await (loading ??= getJson("ops", { file }, life));
    signal.throwIfAborted();
    const shown = sieve.pick(route, names, String, route.text("name"));
    const current = route.text("name") || shown[0];
    const nothing = names.length
      ? "No name matches."
      : "This file has no meta graph to define ops.";
    if (!current) return fill(output, empty(nothing));

    const path = `ops/${percentEncode(current).replaceAll("/", "%2F")}`;
    showCurl(path, { file });
    const detail = detailOf(await getJson(path, { file }, signal));
    panes.show(output, shown, current, (name) => [route.with({ name }), name], detail);
  }

  const title = !file && h("h1", "Operations");
  const toolbar = h("div.toolbar", sieve.input, sieve.pager);
  return { element: h("div.stack", title, toolbar, output), output, show };
}
