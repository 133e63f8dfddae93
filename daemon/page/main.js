// main.js: shows the view that the URL names.
//
// A view is a function of (file, signal) that returns { element, output, show(route, signal) }. It
// lives while only its other parameters change. A signal is aborted once its work is not wanted,
// and if show() fails, the error replaces what is in `output`.

import { activityView } from "./activity.js";
import { forgetToken, hasToken, setToken } from "./api.js";
import { descriptionView } from "./description.js";
import { failure, field, fill, h, notice } from "./dom.js";
import { inFile } from "./file.js";
import { filesView } from "./files.js";
import { graphView } from "./graph.js";
import { opsView } from "./ops.js";
import { recordsView } from "./records.js";
import { currentRoute } from "./route.js";
import { imagesView, scalarsView } from "./summaries.js";
import { nameText, percentEncode } from "./text.js";

const VIEWS = new Map([
  ["files", filesView],
  ["description", descriptionView],
  ["activity", activityView],
  ["ops", (file, signal) => (file ? inFile(opsView) : opsView)(file, signal)],
  ["records", inFile(recordsView)],
  ["scalars", inFile(scalarsView)],
  ["images", inFile(imagesView)],
  ["graph", inFile(graphView)],
]);

const byId = (id) => document.getElementById(id);
const main = byId("main");
let open = null;
let showing = new AbortController();

function close() {
  open?.life.abort();
  showing.abort();
  open = null;
  main.ariaBusy = false;
  byId("command").hidden = true;
  byId("forget").hidden = !hasToken();
}

function enter(route, key) {
  const isFirst = main.querySelector("noscript");
  close();
  const { file } = route.params;
  const life = new AbortController();
  open = { key, life, view: (VIEWS.get(route.view) ?? filesView)(file, life.signal) };
  fill(main, open.view.element);
  if (!isFirst) main.focus({ preventScroll: true });
  scrollTo(0, 0);
  document.title = `${file ? nameText(file) : route.view} · recordd`;
  for (const link of document.querySelectorAll("[data-section]")) {
    link.ariaCurrent = link.dataset.section === (file ? "files" : route.view) ? "page" : null;
  }
}

async function show() {
  const route = currentRoute();
  const key = `${route.view} ${percentEncode(route.params.file ?? "")}`;
  if (open?.key !== key) enter(route, key);
  showing.abort();
  const { signal } = (showing = new AbortController());
  main.ariaBusy = true;
  try {
    await open.view.show(route, signal);
  } catch (error) {
    if (!signal.aborted) fill(open.view.output, failure(error));
  }
  if (!signal.aborted) main.ariaBusy = false;
}

function askForToken() {
  const wasRefused = hasToken();
  forgetToken();
  close();
  const input = h("input", {
    id: "token",
    type: "password",
    required: "",
    autocomplete: "off",
    pattern: "\\s*[!-~]+\\s*",
    title: "The token alone, without the word before it",
  });
  const submit = (event) => {
    event.preventDefault();
    setToken(input.value.trim());
    show();
  };
  const form = h(
    "form.card.sign-in",
    { submit },
    h("h1", "This daemon needs a token"),
    h("p.muted", "A read token is enough. It is kept until you close this tab."),
    wasRefused && notice("unauthenticated", "The daemon refused that token."),
    field("Token", input),
    h("button.primary", "Continue"),
  );
  fill(main, form);
  input.focus();
}

async function copyCurl() {
  byId("curl").select();
  // The clipboard API is missing from pages that come over plain HTTP from another machine.
  if (navigator.clipboard) await navigator.clipboard.writeText(byId("curl").value);
  else document.execCommand("copy");
  byId("copy").textContent = "Copied";
  setTimeout(() => (byId("copy").textContent = "Copy"), 1500);
}

byId("copy").addEventListener("click", copyCurl);
byId("forget").addEventListener("click", () => {
  forgetToken();
  close();
  show();
});
addEventListener("unauthenticated", askForToken);
addEventListener("hashchange", show);
show();
