// values.js: shows decoded records. Whatever is long appears in part, and grows on request.

import { abridged, empty, h } from "./dom.js";
import { count, fromBase64, hex, plural, rounded, size, utf8 } from "./text.js";

// Raster formats only: SVG is markup, and a payload must never become that.
const PICTURES = [
  ["png", /^\x89PNG\r\n\x1a\n/],
  ["jpeg", /^\xff\xd8\xff/],
  ["gif", /^GIF8[79]a/],
  ["webp", /^RIFF....WEBP/s],
  ["bmp", /^BM....\0\0\0\0/s],
];
const TINY_PICTURE = 96;
const HEX_WIDTH = 16;
const OPEN_DEPTH = 6;
const LISTS = { bytesList: "bytes", floatList: "float", int64List: "int64" };

/** Null unless the base64 text is that of a picture. */
export function picture(base64) {
  if (!/^[A-Za-z0-9+/]{16}/.test(base64)) return null;
  const head = atob(base64.slice(0, 16));
  const [format] = PICTURES.find(([, magic]) => magic.test(head)) ?? [];
  if (!format) return null;
  const stored = `${format.toUpperCase()}, ${size(Math.floor((base64.length * 3) / 4))}`;
  const caption = h("figcaption", stored);
  const image = h("img", {
    alt: `A ${format.toUpperCase()} picture`,
    src: `data:image/${format};base64,${base64}`,
    load() {
      const { naturalWidth: width, naturalHeight: height } = image;
      caption.textContent = `${width} × ${height} ${stored}`;
      if (Math.max(width, height) > TINY_PICTURE) return;
      image.classList.add("tiny");
      image.width = width * Math.floor((2 * TINY_PICTURE) / Math.max(width, height));
    },
    error: () => image.replaceWith(h("span.badge.bad", "cannot be drawn")),
  });
  return h("figure", image, caption);
}

export function longText(text, step = 600) {
  const pieces = [];
  for (let start = 0, end; start < text.length; start = end) {
    end = start + step + (text.codePointAt(start + step - 1) > 0xffff ? 1 : 0);
    pieces.push(text.slice(start, end));
  }
  return abridged(h("span.text"), pieces, 1, String, () => "more");
}

export function hexDump(bytes, firstRows = 32) {
  const rows = { length: Math.ceil(bytes.length / HEX_WIDTH) };
  const line = (row) => {
    const part = [...bytes.subarray(row * HEX_WIDTH, (row + 1) * HEX_WIDTH)];
    const digits = part.map((byte) => hex(byte)).join(" ");
    const letters = part.map((byte) => (byte >= 32 && byte < 127 ? byte : 46));
    const place = h("span.muted", hex(row * HEX_WIDTH, 8));
    return [place, `  ${digits.padEnd(3 * HEX_WIDTH)} ${String.fromCharCode(...letters)}\n`];
  };
  if (bytes.length === 0) return h("span.muted", "no bytes");
  const left = (rowCount) => `${size(rowCount * HEX_WIDTH)} more`;
  return abridged(h("pre"), rows, firstRows, (_, row) => line(row), left);
}

function bytesValue(base64) {
  const drawn = picture(base64);
  if (drawn) return drawn;
  const bytes = fromBase64(base64);
  const text = utf8(bytes);
  if (!text || /[\0-\x08\x0e-\x1a]/.test(text)) return hexDump(bytes, 4);
  return h("span.string", longText(text));
}

const numberText = (value) => (Object.is(value, -0) ? "-0" : String(value));

function numbers(values) {
  const grid = h("div.numbers");
  const widths = values.slice(0, 1000).map((value) => numberText(value).length);
  grid.style.setProperty("--widest", `${values.length > 8 ? Math.max(...widths) : 0}ch`);
  return abridged(grid, values, 40, (value) => [h("span", numberText(value)), " "]);
}

function statistics(values) {
  const finite = values.map(Number).filter(Number.isFinite);
  const others = values.length - finite.length;
  const words =
    finite.length === 0
      ? []
      : [
          `min ${rounded(finite.reduce((a, b) => Math.min(a, b)))}`,
          `max ${rounded(finite.reduce((a, b) => Math.max(a, b)))}`,
          `mean ${rounded(finite.reduce((a, b) => a + b) / finite.length)}`,
        ];
  return h("p.muted", [...words, ...(others ? [`${count(others)} not finite`] : [])].join(" · "));
}

/** Gives the feature's kind and its values. */
function feature(value) {
  const list = Object.keys(LISTS).find((key) => key in value);
  if (!list) return ["no value", null];
  const values = value[list].value ?? [];
  const kind = `${LISTS[list]} × ${count(values.length)}`;
  if (list === "bytesList") return [kind, abridged(h("div.items"), values, 12, bytesValue)];
  return [kind, [numbers(values), values.length > 8 && statistics(values)]];
}

function featureList({ feature: steps = [] }) {
  const step = (value, i) => h("div.step", h("span.muted", i), h("div", feature(value)[1]));
  return [plural(steps.length, "step"), abridged(h("div"), steps, 8, step)];
}

function featureTable(features, describe) {
  const row = ([name, value]) => {
    const [kind, content] = describe(value);
    return h(
      "div.feature",
      h("div", h("h3", longText(name)), h("span.muted", kind)),
      h("div", content),
    );
  };
  const sorted = Object.entries(features).sort(([a], [b]) => (a < b ? -1 : 1));
  return abridged(h("div.features"), sorted, 200, row);
}

const isLeaf = (value) => typeof value !== "object" || value === null;

/** Deep levels are built only when they are opened. */
function folded(build) {
  const toggle = () => details.children.length === 1 && details.append(build());
  const details = h("details", { toggle }, h("summary", "more levels"));
  return details;
}

/** Any JSON value. */
export function tree(value, depth = 0, key = "") {
  if (typeof value === "string") {
    if (key === "stringVal") return bytesValue(value);
    return picture(value) ?? h("span.leaf", longText(value));
  }
  if (isLeaf(value)) return h("span.leaf", numberText(value));
  if (Array.isArray(value) && value.every((item) => typeof item === "number")) {
    return numbers(value);
  }
  if (depth >= OPEN_DEPTH) return folded(() => tree(value, 0, key));
  if (Array.isArray(value)) {
    return abridged(h("div.list"), value, 20, (item) => h("div", tree(item, depth, key)));
  }
  const entries = Object.entries(value);
  if (entries.length === 0) return h("span.muted", "empty");
  const row = ([name, item]) =>
    h(isLeaf(item) ? "div.pair" : "div.branch", h("span.key", name), tree(item, depth + 1, name));
  return abridged(h("div.tree"), entries, 100, row);
}

/** A message of unknown type: { NUMBER: [{ KIND: VALUE }] }. */
function numberedFields(message, depth = 0) {
  if (depth >= OPEN_DEPTH) return folded(() => numberedFields(message));
  const fields = Object.entries(message).flatMap(([number, all]) =>
    all.map((each) => [number, ...Object.entries(each)[0]]),
  );
  const row = ([number, kind, value]) => {
    const key = h("span.key", `${number} ${kind}`);
    if (!isLeaf(value)) return h("div.branch", key, numberedFields(value, depth + 1));
    return h("div.pair", key, kind === "bytes" ? bytesValue(value) : tree(value));
  };
  return abridged(h("div.tree"), fields, 100, row);
}

export function recordValue(type, value) {
  if (type === "protobuf") return h("div.padded", numberedFields(value));
  if (type === "bytes") return h("div.padded", bytesValue(value));
  if (type !== "example" && type !== "sequence_example") return h("div.padded", tree(value));
  const features = (value.features ?? value.context)?.feature ?? {};
  const lists = value.featureLists?.featureList ?? {};
  if (Object.keys({ ...features, ...lists }).length === 0) return empty("It has no features.");
  return [featureTable(features, feature), featureTable(lists, featureList)];
}
