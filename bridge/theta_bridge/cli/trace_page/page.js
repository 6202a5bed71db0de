// Draws the trace. The address names the chosen step, so that it can be linked to.
"use strict";

const byId = (id) => document.getElementById(id);
const trace = JSON.parse(byId("trace").textContent);
const steps = new Map(trace.steps.map((step) => [step.place, Object.assign(step, { children: [] })]));
const parentOf = (step) => step.place && steps.get(step.place.replace(/\/?\d+$/, ""));
const HOLDERS = ["call", "timeout", "par", "lane", "served"];
const OPEN_DEPTH = trace.steps.length > 500 ? 2 : Infinity;
let shownSource;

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

function spending({ requests, tokens, cost }) {
  const asked = `${requests} request${requests === 1 ? "" : "s"}`;
  return requests ? [asked, `${tokens.toLocaleString("en")} tokens`, `$${cost.toFixed(2)}`] : [];
}

function draw(step) {
  step.link = element("a", step.state, step.title, element("span", "label", step.label));
  step.link.href = `#${step.place}`;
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
    unfold(step, step.depth < OPEN_DEPTH);
  }
  return element("div", "", element("div", "row", name, ...figures, element("div", "", bar)), step.below);
}

/** Rows are made when they are first shown, as a run may have very many. */
function unfold(step, isOpen) {
  if (isOpen && !step.below.firstChild) for (const child of step.children) step.below.append(draw(child));
  step.below.hidden = !isOpen;
  step.fold.ariaExpanded = isOpen;
}

function reveal(step) {
  const parent = parentOf(step);
  if (parent) (reveal(parent), unfold(parent, true));
}

function showDetails(step) {
  const facts = [step.state, `at ${duration(step.start)}`, `for ${duration(step.seconds)}`, ...spending(step.usage)];
  const texts = [...step.texts];
  if (step.state !== "done" && step.uses.length) texts.push({ title: "Tool calls", text: step.uses.join("\n") });
  if (!step.place && trace.text) texts.push({ title: trace.state === "waiting" ? "Question" : "Outcome", text: trace.text });
  else if (step.failure && !texts.some(({ title }) => title === "Error")) texts.push({ title: "Failure", text: step.failure });
  const details = byId("details");
  details.replaceChildren(element("h2", "", step.title), element("div", "facts", facts.join(" · ")));
  for (const { title, text } of texts) details.append(element("h3", "", title), element("pre", "", text));
  details.scrollTop = 0;
}

function showSource(step) {
  while (step.source === null && parentOf(step)) step = parentOf(step);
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

function choose() {
  const step = steps.get(location.hash.slice(1)) ?? steps.get("");
  for (const chosen of document.querySelectorAll("[aria-current]")) chosen.ariaCurrent = null;
  reveal(step);
  step.link.ariaCurrent = "true";
  step.link.scrollIntoView({ block: "nearest" });
  showDetails(step);
  showSource(step);
}

for (const step of trace.steps) if (step.place) parentOf(step).children.push(step);
document.title = `${steps.get("").title} · run ${trace.id}`;
byId("name").textContent = steps.get("").title;
Object.assign(byId("state"), { textContent: trace.state, className: trace.state });
const started = new Date(trace.started * 1000).toLocaleString();
byId("totals").textContent = [`run ${trace.id}`, started, duration(trace.seconds), ...spending(trace.usage)].join(" · ");
const ends = element("div", "ends", element("span", "", "0"), element("span", "", duration(trace.seconds)));
byId("scale").append(element("span", "", "Step"), element("span", "figure", "Time"), element("span", "figure", "Cost"), ends);
byId("steps").append(draw(steps.get("")));
addEventListener("hashchange", choose);
choose();
