// The one set of controls, which governs all that the page shows.
let view;

function fillSelect(id, values, chosen, everything) {
  $(id).replaceChildren(...(everything ? [new Option("all", "")] : []), ...values.map((each) => new Option(each, each)));
  $(id).value = chosen;
}

function show() {
  view = readView();
  fillSelect("dataset", data.comparisons.map((each) => each.short), view.dataset, true);
  fillSelect("noise", view.conditions, view.noise, true);
  fillSelect("rule", data.rules, view.rule);
  boxes.forEach((box, method) => (box.checked = view.picked.includes(method)));
  $("picked").textContent = `Methods: ${view.picked.length} of ${everyMethod.length}`;
  forgetCharts();
  $("answer").replaceChildren(...answerOf(view));
  const sections = Object.entries(sectionsOf(view))
    .filter(([, parts]) => parts.some(Boolean))
    .map(([title, parts]) => element("section", { id: title.toLowerCase() }, element("h2", { tabIndex: -1 }, title), ...parts));
  $("sections").replaceChildren(...sections);
  const go = (heading) => () => (heading.scrollIntoView(), heading.focus({ preventScroll: true }));
  $("contents").replaceChildren(...sections.map(({ firstChild }) => element("button", { onclick: go(firstChild) }, firstChild.textContent)));
}

function change(fields) {
  history.pushState(null, "", addressOf({ ...view, ...fields }));
  show();
}

const pick = () => change({ picked: everyMethod.filter((each) => boxes[each].checked) });
const boxes = everyMethod.map(() => element("input", { type: "checkbox", onchange: pick }));
$("methods").append(...boxes.map((box, method) => element("label", {}, box, ` ${data.names[method]}`)));
for (const id of ["dataset", "noise", "rule"]) $(id).onchange = () => change({ [id]: $(id).value });
$("every").onclick = () => change({ picked: everyMethod });
$("top").onclick = () => change({ picked: view.best.slice(0, 5) });
$("none").onclick = () => change({ picked: [] });
$("picker").addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  $("picker").open = false;
  $("picked").focus();
});
document.addEventListener("click", (event) => {
  if (!event.composedPath().includes($("picker"))) $("picker").open = false;
});
window.addEventListener("popstate", show);
window.addEventListener("beforeprint", () => [...waiting.keys()].forEach(fill));
let width = innerWidth;
window.addEventListener("resize", () => {
  if (width === innerWidth) return; // A phone's address bar changes only the height.
  width = innerWidth;
  show();
});
show();
