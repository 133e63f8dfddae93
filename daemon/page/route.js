// route.js: the view, kept in the URL's fragment as #VIEW?KEY=VALUE&...

import { percentDecode, percentEncode } from "./text.js";

/** Values are text, numbers or bytes. Those that are missing or empty are left out. */
export function withQuery(path, params = {}) {
  const pairs = Object.entries(params)
    .map(([key, value]) => [key, percentEncode(value ?? "")])
    .filter(([, value]) => value !== "");
  return pairs.length ? `${path}?${pairs.map((pair) => pair.join("=")).join("&")}` : path;
}

export const href = (view, params) => `#${withQuery(view, params)}`;

export class Route {
  constructor(fragment) {
    const [, view, query] = /^#?([^?]*)\??(.*)$/.exec(fragment);
    this.view = view || "files";
    this.params = {};
    for (const [, key, value] of query.matchAll(/(?:^|&)([a-z]+)=([^&]+)/g)) {
      this.params[key] = percentDecode(value);
    }
  }

  /** Empty if the key is missing. */
  text(key) {
    return new TextDecoder().decode(this.params[key]);
  }

  /** This view, with some parameters changed. */
  with(changes) {
    return href(this.view, { ...this.params, ...changes });
  }
}

export const currentRoute = () => new Route(location.hash);

export function go(changes) {
  location.hash = currentRoute().with(changes);
}

/** Like go(), for changes too small for the Back button, such as a letter in a filter. */
export function adjust(changes) {
  history.replaceState(null, "", currentRoute().with(changes));
  dispatchEvent(new HashChangeEvent("hashchange"));
}
