// description.js: the JSON files that describe a data set. They are listed, but hold no records.

import { getText, showCurl } from "./api.js";
import { fill, h } from "./dom.js";
import { nameText, percentEncode } from "./text.js";
import { longText } from "./values.js";

export const isDescription = (file) => /(^|\/)(dataset_info|features)\.json$/.test(nameText(file));

export function descriptionView(file = "") {
  const output = h("div");
  async function show(_, signal) {
    const path = `files/${percentEncode(file)}`;
    showCurl(path);
    const { text } = await getText(path, {}, signal);
    fill(output, h("pre.card.padded.wrapped", longText(text.replaceAll("\r\n", "\n"), 1 << 16)));
  }
  return { element: h("div.stack", h("h1", nameText(file)), output), output, show };
}
