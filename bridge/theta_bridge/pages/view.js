// Draws one run: first how it went, then its steps, and the details of the chosen one.
"use strict";

const DATA = JSON.parse(document.getElementById("data").textContent);
const ACTS = { steer: "steered", stop: "stopped", restart: "restarted", pause: "paused", unpause: "unpaused" };
const MARKS = { done: "✓", failed: "✗", running: "▸", waiting: "?", unfinished: "…", lost: "-", short: "!" };
const TASK_STATES = { landed: "done", done: "done", lost: "lost", running: "running", waiting: "waiting" };
const TASK_WORDS = { check_failed: "check failed", empty: "no change", unmerged: "not merged", lost: "lost the race" };
const FAILED_TASKS = ["check_failed", "conflict", "failed", "stopped"];
const ORDERS = {
  place: () => 0,
  time: (a, b) => b.seconds - a.seconds,
  cost: (a, b) => b.usage.cost - a.usage.cost || b.usage.tokens - a.usage.tokens,
};
const HOLDERS = ["call", "timeout", "race", "par", "lane", "defer", "served"];
const MOST_OPEN_STEPS = 500;
const MOST_LISTED = 5;
const MOST_OPEN_LINES = 20;
const WIDE = matchMedia("(min-width: 1000px)"); // as in view.css

/** Strings become text nodes, never markup. `kind` is a tag and its classes, as in "p.facts". */
function element(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  made.append(...children.filter(Boolean));
  return made;
}

function count(number, word) {
  return `${number.toLocaleString("en")} ${word}${number === 1 ? "" : "s"}`;
}

function duration(seconds) {
  if (seconds < 60) return seconds < 1 ? `${Math.round(seconds * 1000)}\u00a0ms` : `${seconds.toFixed(1)}\u00a0s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes}m ${Math.floor(seconds % 60)}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

function dollars(cost) {
  return `$${cost.toFixed(cost > 0 && cost < 0.01 ? 4 : 2)}`;
}

function spending({ usage: { requests, tokens, cost }, cached_tokens }) {
  const cached = cached_tokens ? ` (${cached_tokens.toLocaleString("en")} cached)` : "";
  return requests ? [count(requests, "request"), count(tokens, "token") + cached, dollars(cost)] : [];
}

function facts(...parts) {
  return element("p.facts", parts.filter(Boolean).join(" · "));
}

function mark(state) {
  return Object.assign(element(`span.mark.${state}`, MARKS[state]), {
    role: "img",
    ariaLabel: state === "short" ? "fell short" : state,
  });
}

/** A text under its title. A long one starts folded, unless it is what a person came for. */
function folded({ title, text, kind }, pattern) {
  const lines = text.trimEnd().split("\n").length;
  const isLong = lines > MOST_OPEN_LINES || text.length > 100 * MOST_OPEN_LINES;
  const body = element("pre");
  for (const [index, part] of (pattern ? text.split(pattern) : [text]).entries())
    body.append(index % 2 ? element("mark", part) : part);
  const size =
    isLong && element("span.facts", ` · ${lines > 1 ? count(lines, "line") : count(text.length, "character")}`);
  const open = !isLong || kind === "reply" || kind === "error" || Boolean(pattern?.test(text));
  return Object.assign(element("details.text", element("summary", title, size), body), { open });
}

/** Its address has the chosen step and the filter, as in 4/17?failed=on, so that they can be linked to. */
class TraceView {
  /** `remember(address, isNewEntry)` puts an address in the browser's history. A link has `prefix` before it. */
  constructor(home, trace, remember, prefix = "") {
    Object.assign(this, { trace, remember, prefix });
    this.steps = new Map(trace.steps.map((step) => [step.place, { ...step, children: [] }]));
    this.root = this.steps.get("");
    for (const step of [...this.steps.values()].slice(1)) {
      step.parent = this.stepAt(step.place.replace(/\/?\d+$/, ""));
      step.parent.children.push(step);
    }
    this.list = Object.assign(element("nav.steps"), { ariaLabel: "Steps", onkeydown: (event) => this.move(event) });
    this.details = Object.assign(element("section.details"), { ariaLabel: "The chosen step", tabIndex: 0 });
    this.details.onkeydown = (event) => this.leaveDetails(event);
    this.bench = element("div.bench", element("div", this.makeFilter(), this.list));
    this.list.classList.toggle("long", this.steps.size > MOST_OPEN_STEPS);
    const whole = element("div.trace", this.makeHeader(), this.makeSummary(), this.bench);
    whole.onclick = (event) => this.follow(event);
    home.replaceChildren(whole);
    WIDE.onchange = () => this.placeDetails();
  }

  /** A step that shares its lane's row has no entry of its own. */
  stepAt(place) {
    while (!this.steps.has(place)) place = place.replace(/\/?[^/]*$/, "");
    return this.steps.get(place);
  }

  link(address, ...children) {
    return Object.assign(element("a", ...children), { href: `#${this.prefix}${address}` });
  }

  // How the run went

  makeHeader() {
    const { state, paused, failed_lanes, lanes, shortfall, id, started, seconds, wait } = this.trace;
    const trouble = failed_lanes
      ? `, ${failed_lanes.toLocaleString("en")} of ${count(lanes, "lane")} failed`
      : shortfall && ", but fell short";
    const look =
      trouble || state === "failed" || state === "crashed"
        ? "failed"
        : ({ finished: "done", cancelled: "unfinished" }[state] ?? state);
    const verdict = element(`p.verdict.${look}`, mark(look), ` ${state}${paused ? ", paused" : ""}${trouble}`);
    const when = new Date(started * 1000).toLocaleString();
    return element(
      "header",
      element("h1", this.root.title),
      verdict,
      facts(`run ${id}`, when, duration(seconds), ...spending(this.trace), wait),
    );
  }

  makeSummary() {
    const { id, state, text, shortfall, report } = this.trace;
    const steps = [...this.steps.values()];
    const questions = steps.filter((step) => step.question);
    const isCut = state === "crashed" || state === "cancelled";
    const underWay = steps.filter(
      (step) => isCut && step.parent && step.state === "unfinished" && !step.children.length,
    );
    const title = { finished: "Value", waiting: "Waits for" }[state] ?? "Why it ended";
    const ending = text && !questions.length && folded({ title, text, kind: state === "finished" ? "value" : "error" });
    const last =
      state === "failed" && steps.findLast((step) => step.parent && step.state === "failed" && !this.laneOf(step));
    const failures = [
      ...this.failedLanesIn(this.root).filter((step) => !this.isInReport(step)),
      ...(last ? [last] : []),
    ];
    return element(
      "section.summary",
      report && this.makeReport(report),
      state !== "finished" && ending,
      this.listed("What failed", failures, (step) => this.problem(step, step.failure)),
      this.listed("Waits for an answer", questions, (step) =>
        this.problem(step, step.question, `theta answer ${id} ${step.asked_at} ANSWER`),
      ),
      this.listed("Under way when it ended", underWay, (step) => this.problem(step, step.label)),
      shortfall && !report && element("p.facts", shortfall),
      state === "finished" && ending,
      report &&
        folded({
          title: "Next",
          text: report.commands.map(({ command, purpose }) => `# ${purpose}\n${command}`).join("\n"),
        }),
    );
  }

  /** The innermost ones, as they have the cause. */
  failedLanesIn(step) {
    const inner = step.children.flatMap((child) => (child.state === "lost" ? [] : this.failedLanesIn(child)));
    return !inner.length && step.lane && step.state === "failed" ? [step] : inner;
  }

  laneOf(step) {
    return !step || step.lane ? step : this.laneOf(step.parent);
  }

  isInReport(step) {
    this.tasks ??= new Set(
      this.trace.report?.tasks.filter(({ outcome }) => FAILED_TASKS.includes(outcome)).map(({ place }) => place),
    );
    return this.tasks.has(step.place);
  }

  problem(step, why, command) {
    const name = this.link(step.place, (this.laneOf(step) ?? step).title);
    return element("li", mark(step.state), name, element("p.why", why), command && element("pre", command));
  }

  /** The first few, with the rest folded. */
  listed(title, items, draw) {
    if (!items.length) return null;
    const rest = items.length > MOST_LISTED + 1 ? items.slice(MOST_LISTED) : [];
    const more = rest.length > 0 && element("details", element("summary", `${rest.length.toLocaleString("en")} more`));
    if (more) more.addEventListener("toggle", () => more.append(element("ul", ...rest.map(draw))), { once: true });
    return element(
      "div",
      element("h2", title),
      element("ul", ...items.slice(0, items.length - rest.length).map(draw)),
      more,
    );
  }

  makeReport({ headline, tasks }) {
    const stateOf = ({ outcome }) =>
      FAILED_TASKS.includes(outcome) ? "failed" : (TASK_STATES[outcome] ?? "unfinished");
    const concern = (task) =>
      stateOf(task) === "failed" ? 0 : ["done", "lost"].includes(stateOf(task)) && !task.changed_tests.length ? 2 : 1;
    const draw = (task) => {
      const work = [
        ...task.commits.map((commit) => commit.slice(0, 10)),
        task.branch && `kept on ${task.folder || task.branch}`,
      ];
      const tests = task.changed_tests.map(({ change, file }) => `${change} ${file}`).join(", ");
      return element(
        "li",
        mark(stateOf(task)),
        this.link(task.place, task.title),
        element("p.why", element("b", TASK_WORDS[task.outcome] ?? task.outcome), task.reason && `: ${task.reason}`),
        tests && element("p.waiting", `Existing tests: ${tests}`),
        task.said && element("p.facts", `The agent said: ${task.said}`),
        facts(...work, dollars(task.cost), duration(task.seconds)),
        task.output && Object.assign(folded({ title: "Output", text: task.output }), { open: false }),
      );
    };
    return this.listed(
      headline,
      tasks.toSorted((a, b) => concern(a) - concern(b)),
      draw,
    );
  }

  // The steps

  makeFilter() {
    const search = Object.assign(element("input"), {
      type: "search",
      name: "search",
      placeholder: "Search",
      ariaLabel: "Search the steps",
    });
    const failed = Object.assign(element("input"), { type: "checkbox", name: "failed" });
    const orders = Object.keys(ORDERS).map((order, index) => new Option(`By ${order}`, index ? order : ""));
    const order = Object.assign(element("select", ...orders), { name: "order", ariaLabel: "Order" });
    this.found = element("output.facts");
    this.filter = Object.assign(
      element("form.filter", search, element("label", failed, " Failed"), order, this.found),
      { role: "search" },
    );
    this.filter.onsubmit = (event) => event.preventDefault();
    this.filter.oninput = () => {
      const query = new URLSearchParams([...new FormData(this.filter)].filter(([, value]) => value));
      this.go(`${this.chosen.place}${query.size ? `?${query}` : ""}`, { scrolls: false });
    };
    search.onkeydown = (event) => {
      if (event.key !== "Enter" && event.key !== "ArrowDown") return;
      event.preventDefault();
      const first = this.shownSteps().find((step) => step.matches);
      if (first) this.go(first.place + this.query, { takesFocus: true });
    };
    return this.filter;
  }

  /** Null while nothing is searched for. Its one group is the whole match. */
  pattern() {
    const text = this.filter.elements.search.value.trim();
    return text ? new RegExp(`(${text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i") : null;
  }

  textsOf(step) {
    const texts = [...step.texts];
    const acts = step.controls.map(({ action, text }) => (text ? `${ACTS[action]}: ${text}` : ACTS[action]));
    if (acts.length) texts.unshift({ title: "By the person", text: acts.join("\n") });
    if (step.logs) texts.push({ title: "Log", text: step.logs.map(({ at, text }) => `${at}: ${text}`).join("\n") });
    const hasCalls = texts.some(({ kind }) => kind === "call"); // a journal of version 1 may have only `uses`
    if (step.uses.length && !hasCalls) texts.push({ title: "Tool calls", text: step.uses.join("\n") });
    if (step.failure && !texts.some(({ kind, text }) => kind === "error" && text.includes(step.failure))) {
      texts.unshift({ title: "Failure", text: step.failure, kind: "error" });
    }
    return texts;
  }

  /** Draws the steps that match, with those that hold them. */
  drawSteps() {
    const pattern = this.pattern();
    const { failed, search } = this.filter.elements;
    this.isNarrowed = Boolean(pattern) || failed.checked;
    let found = 0;
    for (const step of [...this.steps.values()].reverse()) {
      const words = () => [
        step.title,
        step.label,
        step.kind,
        step.state,
        ...this.textsOf(step).flatMap(({ title, text }) => [title, text]),
      ];
      const hasText =
        !pattern || step === this.steps.get(search.value.trim()) || words().some((text) => pattern.test(text));
      step.matches = hasText && (!failed.checked || step.state === "failed");
      step.isKept = step.matches || step.children.some((child) => child.isKept);
      step.row = null;
      found += step.matches;
    }
    this.found.value = this.isNarrowed ? `${found} of ${this.steps.size}` : "";
    this.list.replaceChildren(this.root.isKept ? this.draw(this.root) : element("p.facts", "No step matches."));
  }

  draw(step) {
    const acts = [...new Set(step.controls.map(({ action }) => ACTS[action]))].map((act) =>
      element("span.act", ` ${act}`),
    );
    if (step.logs) acts.push(element("span.act", ` ${count(step.logs.length, "log line")}`));
    const isBlamed =
      step.failure && !step.children.some((child) => child.failure && step.failure.includes(child.failure));
    const hasFailedLanes = step.children.some((child) => child.lane && child.state === "failed");
    const name = element(
      "span.name",
      element("b", step.title),
      ...acts,
      !isBlamed && element(hasFailedLanes ? "span.failed" : "span.facts", ` ${step.label}`),
    );
    const why = isBlamed && element("span.why.failed", step.failure);
    step.link = Object.assign(
      this.link(step.place + this.query, mark(step.falls_short ? "short" : step.state), name, why),
      { tabIndex: -1 },
    );
    step.fold = element(step.children.length ? "button.fold" : "span.fold");
    const bar = element(`div.bar.${HOLDERS.includes(step.kind) ? "holder" : step.kind}.${step.state}`);
    const share = (seconds) => `${(100 * seconds) / (this.trace.seconds || 1)}%`;
    Object.assign(bar.style, { marginLeft: share(step.start), width: share(step.seconds) });
    const figures = [
      element("span.place", step.place),
      element("span", duration(step.seconds)),
      element("span", step.usage.requests ? dollars(step.usage.cost) : ""),
    ];
    step.row = element("div.row", step.fold, step.link, element("div.figures", ...figures, element("div.time", bar)));
    step.row.style.setProperty("--depth", Math.min(step.depth, 8));
    step.below = element("div");
    if (step.children.length) {
      Object.assign(step.fold, {
        tabIndex: -1,
        ariaLabel: `The steps of ${step.title}`,
        onclick: () => this.unfold(step, step.below.hidden),
      });
      const isOpen = this.steps.size <= MOST_OPEN_STEPS || step.depth < 2;
      this.unfold(step, this.isNarrowed ? step.children.some((child) => child.isKept) : isOpen);
    }
    return element("div", step.row, step.below);
  }

  /** Rows are made when they are first shown, as a run may have very many. */
  unfold(step, isOpen) {
    if (isOpen && !step.below.firstChild) {
      const kept = step.children.filter((child) => child.isKept);
      step.shown = (kept.length ? kept : step.children).toSorted(ORDERS[this.filter.elements.order.value || "place"]);
      for (const child of step.shown) step.below.append(this.draw(child));
    }
    step.below.hidden = !isOpen;
    step.fold.ariaExpanded = isOpen;
  }

  reveal(step) {
    if (!step.parent) return;
    this.reveal(step.parent);
    if (step.parent.row) this.unfold(step.parent, true);
  }

  shownSteps(step = this.root) {
    if (!step.row) return [];
    return [
      step,
      ...(step.children.length && !step.below.hidden ? step.shown.flatMap((child) => this.shownSteps(child)) : []),
    ];
  }

  // The chosen step

  drawDetails(step) {
    const pattern = this.pattern();
    const texts = (each) => this.textsOf(each).map((text) => folded(text, pattern));
    const parts = [
      element("h2", step.title),
      facts(
        step.place && `place ${step.place}`,
        step.state,
        `at ${duration(step.start)}`,
        `for ${duration(step.seconds)}`,
        ...spending(step),
      ),
    ];
    if (step.label && (!step.texts.length || step.lane)) parts.push(element("p.label", step.label));
    if (step.agent) {
      const relation = step.kind === "agent" ? "Forked from " : "The whole conversation of ";
      parts.push(
        element("p", relation, this.link(step.agent + this.query, `${this.stepAt(step.agent).title} (${step.agent})`)),
      );
    }
    parts.push(...texts(step));
    for (const [index, place] of (step.conversation ?? []).entries()) {
      const turn = this.stepAt(place);
      const heading = element(
        "h3",
        this.link(place + this.query, `Query ${index + 1} (${place})`),
        turn.agent !== step.place && ", before the fork",
      );
      parts.push(
        heading,
        ...texts(index ? { ...turn, texts: turn.texts.filter(({ kind }) => kind !== "system") } : turn),
      );
    }
    this.details.replaceChildren(...parts, this.makeSource(step));
    this.placeDetails();
    this.details.scrollTop = 0;
    for (const wanted of this.details.querySelectorAll("pre mark:first-of-type, ol [aria-current]")) {
      wanted.parentElement.scrollTop = wanted.offsetTop - wanted.parentElement.clientHeight / 3;
    }
  }

  makeSource(step) {
    while (step.source === null && step.parent) step = step.parent;
    const source = this.trace.sources[step.source];
    if (!source) return "";
    const lines = element("ol.source");
    for (const line of source.text.trimEnd().split("\n")) lines.append(element("li", line));
    if (lines.children[step.line - 1]) lines.children[step.line - 1].ariaCurrent = "true";
    const path = source.path.startsWith(`${this.trace.cwd}/`)
      ? source.path.slice(this.trace.cwd.length + 1)
      : source.path;
    return Object.assign(
      element("details.text", element("summary", step.line ? `${path}:${step.line}` : path), lines),
      { open: true },
    );
  }

  /** Beside the list where there is room, and otherwise under the step's row. */
  placeDetails() {
    if (WIDE.matches) this.bench.append(this.details);
    else if (this.chosen.row && this.isOpen) this.chosen.row.after(this.details);
    else this.details.remove();
  }

  // Getting around

  show(address, { scrolls = true, takesFocus = false, opens = false } = {}) {
    const [, place, query] = address.match(/^([^?]*)(.*)$/);
    if (query !== this.query) {
      const given = new URLSearchParams(query);
      const { search, failed, order } = this.filter.elements;
      if (search.value !== (given.get("search") ?? "")) search.value = given.get("search") ?? "";
      failed.checked = given.has("failed");
      order.value = Object.hasOwn(ORDERS, given.get("order")) ? given.get("order") : "";
      this.query = query;
      this.drawSteps();
    }
    const step = this.stepAt(place);
    for (const link of this.list.querySelectorAll(".row > a[tabindex='0']"))
      Object.assign(link, { ariaCurrent: null, tabIndex: -1 });
    if (step.isKept) this.reveal(step);
    if (step.row) step.link.ariaCurrent = "true";
    if (this.root.row) (step.row ? step : this.root).link.tabIndex = 0; // the list is one stop of the Tab key
    Object.assign(this, { chosen: step, isOpen: opens || step !== this.root });
    this.drawDetails(step);
    if (takesFocus && step.row) step.link.focus({ preventScroll: true });
    if (scrolls && (takesFocus || step !== this.root)) this.scrollTo(step);
  }

  /** In a long list, rows are laid out only when they come near, which moves the others, so it is done twice. */
  scrollTo(step) {
    const scroll = () => {
      step.row?.scrollIntoView({ block: "nearest" });
      if (!WIDE.matches && this.details.getBoundingClientRect().top > innerHeight * 0.6) step.row.scrollIntoView();
    };
    scroll();
    requestAnimationFrame(scroll);
  }

  go(address, how, isNewEntry = false) {
    this.remember(address, isNewEntry);
    this.show(address, how);
  }

  follow(event) {
    const link = event.target.closest("a");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (link !== this.chosen.link) {
      this.go(link.getAttribute("href").slice(1 + this.prefix.length), { takesFocus: true, opens: true }, true);
    } else if (WIDE.matches) {
      if (!event.detail) this.details.focus(); // by Enter
    } else {
      this.isOpen = !this.isOpen;
      this.placeDetails();
    }
  }

  move(event) {
    if (!event.target.matches(".row > *") || event.altKey || event.ctrlKey || event.metaKey) return;
    const step = this.chosen.row ? this.chosen : this.root;
    const shown = this.shownSteps();
    const next = shown[shown.indexOf(step) + 1];
    const isUnfolded = step.children.length > 0 && !step.below.hidden;
    const moves = {
      ArrowDown: () => next,
      ArrowUp: () => shown[shown.indexOf(step) - 1],
      Home: () => shown[0],
      End: () => shown.at(-1),
      ArrowRight: () => (isUnfolded ? next : step.children.length && this.unfold(step, true)),
      ArrowLeft: () => (isUnfolded ? this.unfold(step, false) : step.parent),
      "/": () => this.filter.elements.search.focus(),
    };
    if (!Object.hasOwn(moves, event.key)) return;
    event.preventDefault();
    const target = moves[event.key]();
    if (target) this.go(target.place + this.query, { takesFocus: true });
  }

  leaveDetails(event) {
    if (event.key !== "ArrowLeft" || event.altKey || event.metaKey || !this.chosen.row) return;
    this.chosen.link.focus();
  }
}
