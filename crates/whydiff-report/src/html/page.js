// @ts-check
"use strict";
/** @type {(selector: string) => HTMLElement[]} */
const all = (selector) => Array.from(document.querySelectorAll(selector));
const search = /** @type {HTMLInputElement} */ (all("nav input")[0]);
const filters = all("nav [data-kind]");
/** @type {HTMLElement[]} */
let hits = [];
let current = -1;

/** @type {(element: Element | null) => void} */
function reveal(element) {
  for (let above = element; above; above = above.parentElement) {
    if (above instanceof HTMLDetailsElement) above.open = true;
    if (above instanceof HTMLElement) above.hidden = false;
  }
}

function followLink() {
  const target = document.getElementById(location.hash.slice(1));
  reveal(target);
  target?.scrollIntoView();
  target?.querySelector("summary")?.focus({ preventScroll: true });
}

function filter() {
  const pressed = filters.filter((button) => button.getAttribute("aria-pressed") === "true");
  const kinds = pressed.reduce((sum, button) => sum + Number(button.dataset.kind), 0);
  for (const element of all("[data-k]")) element.hidden = kinds !== 0 && !(Number(element.dataset.k) & kinds);
  hits = [];
}

/** @type {(step: number) => void} */
function findNext(step) {
  all(".hit").forEach((hit) => hit.classList.remove("hit"));
  const wanted = search.value.toLowerCase();
  if (wanted && !hits.length) {
    const candidates = all("article h2, article p, article li, main summary, main p, main tr");
    const matching = candidates.filter((found) => found.textContent?.toLowerCase().includes(wanted));
    hits = matching.filter((found) => !found.closest("[hidden]"));
    current = step > 0 ? -1 : 0;
  }
  current = (current + step + hits.length) % hits.length;
  all("output")[0].textContent = !wanted ? "" : hits.length ? `${current + 1} of ${hits.length}` : "not found";
  if (!hits.length) return;
  reveal(hits[current]);
  hits[current].classList.add("hit");
  hits[current].scrollIntoView({ block: "center" });
}

/** @type {(step: number) => void} */
function move(step) {
  const stops = all("article, .more > summary, main summary").filter((stop) => stop.checkVisibility());
  stops[Math.max(0, stops.findIndex((stop) => stop === document.activeElement) + step)]?.focus();
}

/** @type {(isOpen: boolean) => void} */
const setAll = (isOpen) => all("main details details").forEach((node) => node.toggleAttribute("open", isOpen));
/** @type {Record<string, () => void>} */
const keys = {
  "/": () => search.select(),
  j: () => move(1),
  k: () => move(-1),
  n: () => findNext(1),
  N: () => findNext(-1),
  e: () => setAll(true),
  c: () => setAll(false),
  t: () => document.documentElement.classList.toggle("flipped"),
};

for (const button of filters) {
  button.onclick = () => {
    button.setAttribute("aria-pressed", String(button.getAttribute("aria-pressed") !== "true"));
    filter();
  };
}
all("#expand")[0].onclick = keys.e;
all("#collapse")[0].onclick = keys.c;
all("#theme")[0].onclick = keys.t;
search.oninput = () => (hits = []);
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target === search) {
    if (event.key === "Enter") findNext(event.shiftKey ? -1 : 1);
    if (event.key === "Escape") search.blur();
  } else if (event.key === "Enter" && document.activeElement?.matches("article")) {
    document.activeElement.querySelector("a")?.click();
  } else if (Object.hasOwn(keys, event.key)) {
    event.preventDefault();
    keys[event.key]();
  }
});
// A second click on a link changes no address, but its node may have been closed since.
addEventListener("click", (event) => event.target instanceof HTMLAnchorElement && setTimeout(followLink));
addEventListener("hashchange", followLink);
for (const tools of all("nav, #keys")) tools.hidden = false;
followLink();
