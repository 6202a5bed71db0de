// Draws the trace. The address has the chosen step and the filter, as in #4/17?failed=on, so that they can be linked to.
"use strict";

const byId = (id) => document.getElementById(id);
const trace = JSON.parse(byId("trace").textContent);
const steps = new Map(trace.steps.map((step) => [step.place, Object.assign(step, { children: [] })]));
const root = steps.get("");
const filter = byId("filter").elements;
const ACTS = { steer: "steered", stop: "stopped", restart: "restarted", pause: "paused", unpause: "unpaused" };
const HOLDERS = ["call", "timeout", "par", "lane", "served"];
const OPEN_DEPTH = trace.steps.length > 500 ? 2 : Infinity;
let shownSource;
let shownFilter;

/** A step that shares its lane's row has no entry of its own. */
function stepAt(place) {
  while (!steps.has(place)) place = place.replace(/\/?[^/]*$/, "");
  return steps.get(place);
}

/** Strings become text nodes, never markup. */
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), className && { className });
  made.append(...children);
  return made;
}

function duration(seconds) {
  if (seconds < 60) return seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(1)} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes}m ${Math.floor(seconds % 60)}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

function spending({ usage: { requests, tokens, cost }, cached_tokens }) {
  const asked = `${requests} request${requests === 1 ? "" : "s"}`;
  const cached = cached_tokens ? ` (${cached_tokens.toLocaleString("en")} cached)` : "";
  return requests ? [asked, `${tokens.toLocaleString("en")} tokens${cached}`, `$${cost.toFixed(2)}`] : [];
}

function draw(step) {
  step.link = element("a", step.state, step.title);
  for (const act of new Set(step.controls.map(({ action }) => ACTS[action]))) step.link.append(element("span", "act", act));
  step.link.append(element("span", "label", step.label));
  step.link.href = `#${step.place}${shownFilter}`;
  step.fold = element(step.children.length ? "button" : "span", "fold");
  const name = element("div", "name", step.fold, step.link);
  name.style.paddingLeft = `${Math.min(step.depth, 20) * 14}px`;
  const bar = element("div", `bar ${HOLDERS.includes(step.kind) ? "holder" : step.kind} ${step.state}`);
  const share = (seconds) => `${(100 * seconds) / (trace.seconds || 1)}%`;
  Object.assign(bar.style, { marginLeft: share(step.start), width: share(step.seconds) });
  const cost = step.usage.requests ? `$${step.usage.cost.toFixed(2)}` : "";
  const figures = [duration(step.seconds), cost].map((text) => element("span", "figure", text));
  step.below = element("div");
  if (step.children.length) {
    step.fold.ariaLabel = `The steps of ${step.title}`;
    step.fold.onclick = () => unfold(step, step.below.hidden);
    unfold(step, shownFilter ? step.children.some((child) => child.isKept) : step.depth < OPEN_DEPTH);
  }
  const row = element("div", "row", name, element("span", "place", step.place), ...figures, element("div", "", bar));
  return element("div", "", row, step.below);
}

/** Rows are made when they are first shown, as a run may have very many. */
function unfold(step, isOpen) {
  if (isOpen && !step.below.firstChild) {
    const kept = step.children.filter((child) => child.isKept);
    for (const child of kept.length ? kept : step.children) step.below.append(draw(child));
  }
  step.below.hidden = !isOpen;
  step.fold.ariaExpanded = isOpen;
}

function reveal(step) {
  if (!step.parent) return;
  reveal(step.parent);
  if (step.parent.link) unfold(step.parent, true);
}

function textsOf(step) {
  const texts = [...step.texts];
  const acts = step.controls.map(({ action, text }) => (text ? `${ACTS[action]}: ${text}` : ACTS[action]));
  if (acts.length) texts.unshift({ title: "By the person", text: acts.join("\n") });
  const hasCalls = texts.some(({ kind }) => kind === "call"); // a journal of version 1 may have only `uses`
  if (step.uses.length && !hasCalls) texts.push({ title: "Tool calls", text: step.uses.join("\n") });
  if (!step.place && trace.text) texts.push({ title: trace.state === "waiting" ? "Waits for" : "Outcome", text: trace.text });
  else if (step.failure && !texts.some(({ kind }) => kind === "error")) texts.push({ title: "Failure", text: step.failure });
  return texts;
}

/** Null while nothing is searched for. Its one group is the whole match. */
function wanted() {
  const text = filter.search.value.trim();
  return text ? new RegExp(`(${text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i") : null;
}

/** Draws the steps that match, with those that hold them. */
function drawSteps() {
  const pattern = wanted();
  let found = 0;
  for (const step of trace.steps.toReversed()) {
    const texts = pattern ? [step.title, step.label, ...textsOf(step).map(({ text }) => text)] : [];
    const matches = (!pattern || texts.some((text) => pattern.test(text))) && (!filter.failed.checked || step.state === "failed");
    found += matches;
    step.isKept = matches || step.children.some((child) => child.isKept);
    step.link = null;
  }
  filter.found.value = shownFilter ? `${found} of ${trace.steps.length}` : "";
  byId("steps").replaceChildren(root.isKept ? draw(root) : element("p", "row facts", "No step matches."));
}

function marked(text) {
  const pattern = wanted();
  const shown = element("pre");
  const parts = pattern ? text.split(pattern) : [text];
  parts.forEach((part, index) => shown.append(index % 2 ? element("mark", "", part) : part));
  return shown;
}

function showDetails(step) {
  const facts = [step.state, `at ${duration(step.start)}`, `for ${duration(step.seconds)}`, ...spending(step)];
  if (step.place) facts.unshift(`place ${step.place}`);
  const details = byId("details");
  details.replaceChildren(element("h2", "", step.title), element("div", "facts", facts.join(" · ")));
  for (const { title, text } of textsOf(step)) details.append(element("h3", "", title), marked(text));
  details.scrollTop = 0;
  details.querySelector("mark")?.scrollIntoView({ block: "nearest" });
}

function showSource(step) {
  while (step.source === null && step.parent) step = step.parent;
  const source = trace.sources[step.source];
  if (!source) return;
  if (source !== shownSource) {
    byId("file").textContent = source.path.startsWith(`${trace.cwd}/`) ? source.path.slice(trace.cwd.length + 1) : source.path;
    byId("source").replaceChildren();
    for (const line of source.text.trimEnd().split("\n")) byId("source").append(element("li", "", line));
    shownSource = source;
  }
  const [line, pane] = [byId("source").children[step.line - 1], byId("source").parentElement];
  if (line) line.ariaCurrent = "true";
  pane.scrollTop = line ? line.offsetTop - pane.clientHeight / 3 : 0;
}

function address() {
  const [, place, query] = location.hash.match(/^#?([^?]*)(.*)$/);
  return { place, query };
}

function choose() {
  const { place, query } = address();
  if (query !== shownFilter) {
    const given = new URLSearchParams(query);
    filter.search.value = given.get("search") ?? "";
    filter.failed.checked = given.has("failed");
    shownFilter = query;
    drawSteps();
  }
  const step = stepAt(place);
  for (const chosen of document.querySelectorAll("[aria-current]")) chosen.ariaCurrent = null;
  if (step.isKept) reveal(step);
  if (step.link) step.link.ariaCurrent = "true";
  step.link?.scrollIntoView({ block: "nearest" });
  showDetails(step);
  showSource(step);
}

function narrow() {
  const query = new URLSearchParams([...new FormData(byId("filter"))].filter(([, value]) => value));
  history.replaceState(null, "", `#${address().place}${query.size ? `?${query}` : ""}`);
  choose();
}

for (const step of trace.steps.slice(1)) {
  step.parent = stepAt(step.place.replace(/\/?\d+$/, ""));
  step.parent.children.push(step);
}
document.title = `${root.title} · run ${trace.id}`;
byId("name").textContent = root.title;
Object.assign(byId("state"), { textContent: trace.state, className: trace.state });
const started = new Date(trace.started * 1000).toLocaleString();
byId("totals").textContent = [`run ${trace.id}`, started, duration(trace.seconds), ...spending(trace), trace.wait].filter(Boolean).join(" · ");
const ends = element("div", "ends", element("span", "", "0"), element("span", "", duration(trace.seconds)));
byId("scale").append(element("span", "", "Step"), element("span", "", "Place"), element("span", "figure", "Time"), element("span", "figure", "Cost"), ends);
byId("filter").oninput = narrow;
byId("filter").onsubmit = (event) => event.preventDefault();
addEventListener("hashchange", choose);
choose();
