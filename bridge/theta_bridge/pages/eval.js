// Opens the trace of the run that the address names, so that it can be linked to.
"use strict";

const { viewer, traces } = JSON.parse(document.getElementById("data").textContent);
const dialog = document.querySelector("dialog");

function choose() {
  const id = location.hash.slice(1);
  dialog.querySelector("iframe")?.remove();
  if (!Object.hasOwn(traces, id)) return dialog.close();
  // Without a base of its own, the frame's links would lead to this page.
  const opening = viewer[0].replace("<head>", '<head><base href="about:srcdoc">');
  const srcdoc = opening + JSON.stringify(traces[id]).replaceAll("<", "\\u003c") + viewer[1];
  dialog.append(Object.assign(document.createElement("iframe"), { title: `Run ${id}`, srcdoc }));
  if (!dialog.open) dialog.showModal();
}

// No element has this name, so the page keeps its place.
dialog.addEventListener("close", () => location.replace("#closed"));
addEventListener("hashchange", choose);
choose();
