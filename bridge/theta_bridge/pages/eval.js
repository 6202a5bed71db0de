// The page of an eval. An address such as #RUN or #RUN:4/17 opens that run, so that it can be linked to.
const dialog = document.querySelector("dialog");
let hasOwnEntry = false; // whether opening the run has added one to the history

function openRun() {
  const [, id, address] = location.hash.match(/^#?([^:]*):?(.*)$/);
  if (!Object.hasOwn(DATA, id)) {
    hasOwnEntry = false;
    return dialog.close();
  }
  const { variant, model, name, score, texts, trace } = DATA[id];
  const state = score === 1 ? "done" : score ? "waiting" : "failed";
  dialog
    .querySelector("h2")
    .replaceChildren(element(`span.${state}`, `Score ${score.toFixed(2)}`), ` · ${variant} · ${name}`);
  dialog
    .querySelector(".scoring")
    .replaceChildren(facts(model ? `Model: ${model}` : "It asked no model."), ...texts.map((text) => folded(text)));
  if (!dialog.open) dialog.showModal();
  dialog.querySelector(".contents").scrollTop = 0;
  // Steps add nothing to the history, so that one press of Back closes the run.
  const remember = (chosen) => history.replaceState(null, "", `#${id}:${chosen}`);
  const home = dialog.querySelector(".view");
  if (trace) new TraceView(home, { ...trace, text: "" }, remember, `${id}:`).show(address);
  else home.replaceChildren(facts("Its journal can no longer be read."));
}

dialog.addEventListener("close", () => {
  if (hasOwnEntry) history.back();
  else history.replaceState(null, "", location.href.split("#")[0]);
  hasOwnEntry = false;
});
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
addEventListener("hashchange", () => {
  hasOwnEntry ||= !dialog.open;
  openRun();
});
openRun();
