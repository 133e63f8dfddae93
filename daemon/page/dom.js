// dom.js: builds elements. Strings only ever become text nodes, so no markup can come from data.

import { Problem } from "./api.js";
import { adjust } from "./route.js";
import { count, visible } from "./text.js";

const nodesOf = (children) =>
  children
    .flat(Infinity)
    .filter((child) => child !== null && child !== undefined && child !== false)
    .map((child) => (child instanceof Node ? child : visible(String(child))));

export const fill = (element, ...children) => element.replaceChildren(...nodesOf(children));

function build(create, selector, [first, ...rest]) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag);
  if (classes.length) element.classList.add(...classes);
  const hasAttributes = first?.constructor === Object;
  for (const [name, value] of Object.entries(hasAttributes ? first : {})) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value);
  }
  fill(element, hasAttributes ? null : first, rest);
  return element;
}

/** h("tag.class", { attribute: value, event: listener }, ...children); attributes are optional. */
export const h = (selector, ...rest) => build((tag) => document.createElement(tag), selector, rest);

export const svg = (selector, ...rest) =>
  build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), selector, rest);

export const button = (label, click, attributes) =>
  h("button", { type: "button", click, ...attributes }, label);

export const field = (label, control) => h("label.field", h("span", label), control);

export const empty = (...children) => h("p.empty", ...children);

const TONES = new Map([
  ["ok", "good"],
  ["incomplete", "warn"],
  ["out_of_range", "plain"],
]);
const toneOf = (code) => TONES.get(code) ?? "bad";

export const badge = (code) => h(`span.badge.${toneOf(code)}`, code);

export const notice = (code, ...children) =>
  h(`div.notice.${toneOf(code)}`, { role: "alert" }, badge(code), h("p", ...children));

export const failure = (error) =>
  error instanceof Problem ? notice(error.code, error.message) : notice("page_error", `${error}`);

export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.filter(Boolean).map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );

/** `columns` maps each heading to the classes of its cells, such as ".number". */
export function table(columns, rows) {
  const classes = Object.values(columns);
  const head = Object.keys(columns).map((name, i) => h(`th${classes[i]}`, { scope: "col" }, name));
  const body = rows.map((cells) =>
    h(
      "tr",
      cells.map((cell, i) => h(`td${classes[i]}`, [cell])),
    ),
  );
  return h("table", h("thead", h("tr", head)), h("tbody", body));
}

/** Shows `step` of the items at first, and ever more of them on request. */
export function abridged(container, items, step, render, label = (left) => `${count(left)} more`) {
  let shown = 0;
  const more = button("", () => extend(), { class: "more" });
  function extend() {
    const end = Math.min(2 * shown + step, items.length);
    for (; shown < end; shown++) more.before(...nodesOf([render(items[shown], shown)]));
    more.textContent = label(items.length - shown);
    if (shown === items.length) more.remove();
  }
  container.append(more);
  extend();
  return container;
}

/** A search box and page buttons, which keep their state in the route's `filter` and `page`. */
export class Sieve {
  #page = 0;

  constructor(label, pageSize) {
    this.pageSize = pageSize;
    const input = () => adjust({ filter: this.input.value, page: null });
    this.input = h("input", { type: "search", placeholder: label, "aria-label": label, input });
    this.range = h("span.muted");
    this.back = button("‹", () => this.#turn(-1), { "aria-label": "Previous page" });
    this.forth = button("›", () => this.#turn(1), { "aria-label": "Next page" });
    this.pager = h("div.pager", this.range, this.back, this.forth);
  }

  #turn(by) {
    adjust({ page: this.#page + by + 1 });
  }

  /** The items to show. Without a page in the route, it is the one that has `chosen`. */
  pick(route, items, textOf, chosen) {
    const filter = route.text("filter");
    if (this.input.value !== filter) this.input.value = filter;
    const wanted = filter.trim().toLowerCase();
    const found = items.filter((item) => textOf(item).toLowerCase().includes(wanted));
    const asked = parseInt(route.text("page")) - 1;
    const page = asked >= 0 ? asked : Math.floor(found.indexOf(chosen) / this.pageSize);
    const last = Math.ceil(found.length / this.pageSize) - 1;
    this.#page = Math.max(0, Math.min(page, last));
    const start = this.#page * this.pageSize;
    const picked = found.slice(start, start + this.pageSize);
    const span = last > 0 ? `${count(start + 1)}–${count(start + picked.length)} of ` : "";
    this.range.textContent = `${span}${count(found.length)}`;
    this.pager.hidden = last <= 0;
    this.back.disabled = this.#page === 0;
    this.forth.disabled = this.#page >= last;
    return picked;
  }
}

/** Like fill(), but a link that had the focus hands it to its successor. */
export function refill(element, ...children) {
  const links = () => [...element.querySelectorAll("a")];
  const focused = links().indexOf(document.activeElement);
  fill(element, ...children);
  links()[focused]?.focus({ preventScroll: true });
}
