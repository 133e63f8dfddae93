// lists.js: ways through long lists: a filter with pages, and a list beside its chosen entry.

import { button, empty, fill, h } from "./dom.js";
import { adjust } from "./route.js";
import { count } from "./text.js";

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

/** The list is one stop for the Tab key, and the arrow keys move within it. */
export class Panes {
  constructor(label) {
    const keydown = (event) => {
      const { previousElementSibling: ArrowUp, nextElementSibling: ArrowDown } = event.target;
      const neighbour = { ArrowUp, ArrowDown }[event.key];
      if (!neighbour?.href || event.altKey) return;
      event.preventDefault();
      neighbour.focus();
      location.replace(neighbour.href);
    };
    this.list = h("nav.card.choices", { "aria-label": label, keydown });
    this.detail = h("section.card.detail");
    this.element = h("div.panes", this.list, this.detail);
  }

  /** `describe` gives an item's address, and then the content of its link. */
  show(output, items, chosen, describe, detail) {
    const links = items.map((item) => {
      const [href, ...content] = describe(item);
      return h("a", { href, tabindex: -1, "aria-current": item === chosen && "true" }, content);
    });
    const hadFocus = this.list.contains(document.activeElement);
    fill(this.list, links.length ? links : empty("Nothing matches."));
    fill(this.detail, detail);
    if (!this.element.isConnected) fill(output, this.element);

    const current = links[Math.max(items.indexOf(chosen), 0)];
    current?.removeAttribute("tabindex");
    current?.scrollIntoView({ block: "nearest" });
    if (hadFocus) current?.focus();
  }
}
