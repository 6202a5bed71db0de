// The page of one run. Its address is that of the view.
const view = new TraceView(document.querySelector("main"), DATA, (address, isNewEntry) =>
  history[isNewEntry ? "pushState" : "replaceState"](null, "", `#${address}`),
);
history.scrollRestoration = "manual"; // the chosen step is scrolled to instead
addEventListener("hashchange", () => view.show(location.hash.slice(1)));
view.show(location.hash.slice(1));
