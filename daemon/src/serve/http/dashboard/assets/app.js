// Fetches the view that the address names, and posts its forms. Views are rendered by the daemon.

const app = /** @type {HTMLElement} */ (document.getElementById("app"));
const toast = /** @type {HTMLElement} */ (document.getElementById("toast"));
const signIn = /** @type {HTMLFormElement} */ (document.getElementById("sign-in"));
const REFRESH_MS = 3000;
const TOAST_MS = 10000;

let loading = new AbortController();
let loadedAt = 0;
let toastTimer = 0;

/**
 * @param {string} address A view's or an action's, starting with `#`
 * @param {RequestInit} options
 * @returns {Promise<DocumentFragment>}
 */
async function ask(address, options) {
  const headers = { Authorization: `Bearer ${localStorage.token}` };
  const response = await fetch(`/ui${address.slice(1)}`, { ...options, headers });
  if (response.status === 401) signOut();
  // Only a view is markup. An address could also lead to JSON with stored text in it.
  if (!response.ok || !response.headers.get("content-type")?.startsWith("text/html")) {
    throw new Error((await response.json()).error ?? "That is not a view");
  }
  const template = document.createElement("template");
  template.innerHTML = await response.text();
  return template.content;
}

/** @param {boolean} resultsOnly Leaves the rest alone, so that typing goes on */
async function show(resultsOnly) {
  if (!localStorage.token) return signOut();
  loading.abort();
  loading = new AbortController();
  try {
    const view = await ask(location.hash, { signal: loading.signal });
    const [old, fresh] = [app, view].map((it) => it.querySelector("#results"));
    if (resultsOnly && old && fresh) old.replaceWith(fresh);
    else app.replaceChildren(view);
    loadedAt = Date.now();
    document.title = `${app.querySelector("main")?.dataset.title} · memd`;
    tick();
  } catch (error) {
    if (error instanceof Error && error.name === "AbortError") return;
    complain(error);
    if (!app.firstChild && location.hash) location.hash = "";
  }
}

async function go() {
  await show(false);
  scrollTo(0, 0);
  const start = app.querySelector("[role=search] input") ?? app.querySelector("main");
  if (start instanceof HTMLElement) start.focus({ preventScroll: true });
}

/** @param {Node | string} content */
function say(content, isFailure = false) {
  toast.replaceChildren(content);
  toast.classList.toggle("failure", isFailure);
  clearTimeout(toastTimer);
  toastTimer = window.setTimeout(() => toast.replaceChildren(), TOAST_MS);
}

/** @param {unknown} error */
function complain(error) {
  const isDown = error instanceof TypeError || !(error instanceof Error);
  say(isDown ? "memd does not answer. Run `memctl ui` to open its port again." : error.message, true);
}

function signOut() {
  localStorage.removeItem("token");
  app.replaceChildren();
  signIn.hidden = false;
}

/** @param {HTMLFormElement} form */
function fieldsOf(form) {
  return new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));
}

/** @param {HTMLFormElement} form */
async function post(form) {
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  const body = fieldsOf(form);
  form.inert = true;
  try {
    const message = await ask(form.dataset.post ?? "", { method: "POST", body });
    const next = message.querySelector("[data-then]")?.getAttribute("data-then");
    if (next) location.hash = next;
    else await show(false);
    say(message);
  } catch (error) {
    complain(error);
  } finally {
    form.inert = false;
  }
}

function tick() {
  for (const clock of app.querySelectorAll("time[data-in-ms]")) {
    const seconds = Math.ceil((Number(clock.getAttribute("data-in-ms")) - (Date.now() - loadedAt)) / 1000);
    clock.textContent = seconds > 0 ? `in ${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}` : "due";
  }
}

/** @param {number} step */
function moveFocus(step) {
  const items = [...app.querySelectorAll("a.open")];
  const next = items[items.indexOf(document.activeElement ?? app) + step];
  if (next instanceof HTMLElement) next.focus();
}

/** @param {KeyboardEvent} event */
function obey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || !(target instanceof Element)) return;
  if (target instanceof HTMLElement && target.matches("input, textarea, select")) {
    if (key === "Escape") target.blur();
    else if (key === "ArrowDown" && target.id === "query") moveFocus(1);
    else return;
  } else if (key === "j" || key === "k") moveFocus(key === "j" ? 1 : -1);
  else if (key === "/" && document.getElementById("query")) document.getElementById("query")?.focus();
  else if (/^[1-8/]$/.test(key)) {
    location.hash = app.querySelector(`[data-key="${key === "/" ? 1 : key}"]`)?.getAttribute("href") ?? location.hash;
  } else return;
  event.preventDefault();
}

addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target === signIn) {
    localStorage.token = fieldsOf(signIn).get("token")?.trim();
    signIn.hidden = true;
    go();
  } else if (event.target instanceof HTMLFormElement && event.target.dataset.post) post(event.target);
});
addEventListener("input", ({ target }) => {
  if (!(target instanceof HTMLInputElement || target instanceof HTMLSelectElement)) return;
  if (target.id === "namespace") location.hash = target.value;
  else if (target.form?.dataset.live) {
    history.replaceState(null, "", `${target.form.dataset.live}?${fieldsOf(target.form)}`);
    show(true);
  }
});
addEventListener("click", ({ target }) => {
  const id = target instanceof Element && target.id;
  if (id === "sign-out") signOut();
  if (id === "theme") {
    const isDark = (localStorage.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
    localStorage.theme = document.documentElement.style.colorScheme = isDark ? "light" : "dark";
  }
});
addEventListener("keydown", obey);
addEventListener("hashchange", go);
setInterval(() => {
  tick();
  const isInUse = app.querySelector("#results:focus-within, #results [inert]");
  if (app.querySelector("[data-refresh]") && !isInUse && !document.hidden && Date.now() - loadedAt > REFRESH_MS) {
    loadedAt = Date.now();
    show(true);
  }
}, 1000);

const { token, start } = document.body.dataset;
if (token) localStorage.token = token;
delete document.body.dataset.token;
history.replaceState(null, "", `/${start ?? location.hash}`);
document.documentElement.style.colorScheme = localStorage.theme ?? "";
go();

export {};
