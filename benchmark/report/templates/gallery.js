// A sample is known by its place in the arrays of `data`. Its content only ever becomes text nodes.
const PAGE = 20;
const KINDS = {
  flagged: "Flagged: change this",
  review: "Doubtful: look at this",
  duplicate: "Duplicate",
  outlier: "Outlier",
  sample: "Random sample, for the noise rate",
};
const flagged = new Set(data.lists.flagged);

// Both are by the sample's row. A decision is a class number or "drop"; a verdict "right" or "wrong".
const storageKey = `dat-bench ${data.key}`;
const stored = () => ({ decisions: {}, verdicts: {}, ...JSON.parse(localStorage.getItem(storageKey)) });
let state = { decisions: {}, verdicts: {} };
let shown = [];
let at = 0;
const earlierAnswers = [];

const isChecking = () => $("kind").value === "sample";
const answers = () => (isChecking() ? state.verdicts : state.decisions);
const nameOf = (label) => data.classes[label];

function decisionOf(sample) {
  const answer = answers()[data.rows[sample]];
  if (answer === undefined || isChecking()) return answer ?? "";
  if (answer === "drop") return "dropped";
  if (answer === data.labels[sample]) return "kept";
  return answer === data.suggested[sample] ? "accepted" : `relabelled ${nameOf(answer)}`;
}

// The random sample shows no suggestion, which would sway the verdict.
function changeOf(sample) {
  const [label, suggested] = [data.labels[sample], data.suggested[sample]];
  return isChecking() || label === suggested ? nameOf(label) : `${nameOf(label)} → ${nameOf(suggested)}`;
}

function contentOf(sample) {
  if (data.pictures) return [element("img", { src: data.pictures[sample], alt: data.ids[sample] })];
  const fields = data.columns.map((name, column) =>
    element("span", {}, element("small", {}, name), data.values[sample][column]),
  );
  const text = data.texts ? [element("div", { className: "prose", dir: "auto" }, data.texts[sample])] : [];
  return [...text, element("div", { className: "fields" }, ...fields)];
}

function listItem(sample, place) {
  const preview = data.pictures ? data.ids[sample] : (data.texts?.[sample] ?? `row ${data.ids[sample]}`);
  const item = element(
    "li",
    { onclick: () => go(place) },
    ...(data.pictures ? contentOf(sample) : []),
    element("span", { className: "change" }, changeOf(sample)),
    element("span", { className: "preview", dir: "auto" }, preview.slice(0, 200)),
    element("span", { className: "decision" }, decisionOf(sample)),
  );
  item.setAttribute("aria-current", place === at);
  return item;
}

function examplesFor(sample) {
  const group = (title, samples) =>
    element("div", {}, element("h3", {}, title), ...samples.map((each) => element("figure", {}, ...contentOf(each))));
  const labels = new Set([data.labels[sample], ...(isChecking() ? [] : [data.suggested[sample]])]);
  const groups = [...labels].map((label) =>
    group(`Trusted examples of ${nameOf(label)}`, data.trusted.filter((each) => data.labels[each] === label && each !== sample)),
  );
  const set = isChecking() ? undefined : data.sets[sample]?.[0];
  const twins = data.lists.duplicate.filter((each) => data.sets[each][0] === set && each !== sample).slice(0, 4);
  return [...twins.map((each) => group(`Its duplicate ${data.ids[each]}, labelled ${nameOf(data.labels[each])}`, [each])), ...groups];
}

function factsOf(sample) {
  if (isChecking()) return `id ${data.ids[sample]}`;
  const [, kind, conflict, inTest] = data.sets[sample] ?? [];
  const facts = [kind && `${kind} duplicate`, conflict && "conflicting labels", inTest && "also in the test set"];
  return [`id ${data.ids[sample]}`, `score ${data.scores[sample]}`, ...facts.filter(Boolean)].join(" · ");
}

function draw() {
  const [first, sample] = [at - (at % PAGE), shown[at]];
  $("list").replaceChildren(...shown.slice(first, first + PAGE).map((each, n) => listItem(each, first + n)));
  $("place").value = shown.length ? at + 1 : "";
  $("count").textContent = `of ${shown.length.toLocaleString("en")}`;
  $("corrections").hidden = $("rest").hidden = isChecking();
  $("verdicts").hidden = !isChecking();
  const [made, what] = [Object.keys(answers()).length.toLocaleString("en"), isChecking() ? "verdicts" : "decisions"];
  $("save").replaceChildren(element("kbd", {}, "S"), ` Save ${made} ${what}`);
  if (sample === undefined) {
    $("current").replaceChildren(element("p", {}, "No sample fits these filters."));
    $("examples").replaceChildren();
    return;
  }
  const decision = element("span", { className: "decision" }, ` ${decisionOf(sample)}`);
  $("current").replaceChildren(element("h2", {}, changeOf(sample), decision), element("p", {}, factsOf(sample)), ...contentOf(sample));
  $("examples").replaceChildren(...examplesFor(sample));
}

function go(place) {
  at = Math.max(0, Math.min(place, shown.length - 1));
  draw();
}

function filter() {
  const fits = (id, label) => isChecking() || $(id).value === "" || Number($(id).value) === label;
  const isOpen = (sample) => answers()[data.rows[sample]] === undefined;
  $("given").disabled = $("suggested").disabled = isChecking();
  shown = data.lists[$("kind").value].filter(
    (each) => fits("given", data.labels[each]) && fits("suggested", data.suggested[each]) && (!$("open").checked || isOpen(each)),
  );
  go(shown.findIndex(isOpen));
}

function record(part, row, answer) {
  state[part][row] = answer;
  if (answer === undefined) delete state[part][row];
  try {
    localStorage.setItem(storageKey, JSON.stringify(state));
  } catch {
    $("status").textContent = "This browser does not keep the decisions. Save them before you leave.";
  }
}

function decide(answer) {
  if (shown[at] === undefined) return;
  const [part, row] = [isChecking() ? "verdicts" : "decisions", data.rows[shown[at]]];
  earlierAnswers.push([part, row, state[part][row], shown[at]]);
  record(part, row, answer);
  go(at + 1);
}

function undo() {
  const [part, row, earlier, sample] = earlierAnswers.pop() ?? [];
  if (part === undefined) return;
  record(part, row, earlier);
  go(shown.includes(sample) ? shown.indexOf(sample) : at);
}

function saveTable(name, rows, advice) {
  const quoted = (cell) => `"${String(cell).replaceAll('"', '""')}"`;
  const text = rows.map((row) => `${row.map(quoted).join(",")}\n`).join("");
  download(name, URL.createObjectURL(new Blob([text], { type: "text/csv" })));
  $("status").textContent = `Saved ${name} to your downloads. ${advice}`;
}

function save() {
  const named = (sample) => [data.ids[sample], data.cells[data.labels[sample]]];
  if (isChecking()) {
    const rows = data.lists.sample.map((each) => [...named(each), state.verdicts[data.rows[each]] ?? "", data.fingerprints[each]]);
    return saveTable("checked.csv", [["id", "label", "verdict", "fingerprint"], ...rows], "Audit again with --checked checked.csv.");
  }
  const rows = data.rows.flatMap((row, sample) => {
    const usual = $("undecided").checked && flagged.has(sample) ? data.suggested[sample] : undefined;
    const answer = state.decisions[row] ?? usual;
    const label = answer === "drop" ? data.labels[sample] : answer;
    if (answer === undefined) return [];
    return [[...named(sample), data.cells[label], label !== data.labels[sample], answer === "drop", data.fingerprints[sample]]];
  });
  const header = ["id", "label", "suggested_label", "flagged", "drop", "fingerprint"];
  saveTable("corrections.csv", [header, ...rows], "Give it to dat-bench apply, or to train as --corrections.");
}

const moves = { j: 1, arrowdown: 1, arrowright: 1, k: -1, arrowup: -1, arrowleft: -1, pagedown: PAGE, pageup: -PAGE };
const forVerdicts = { y: () => decide("right"), n: () => decide("wrong") };
const forDecisions = {
  a: () => decide(data.suggested[shown[at]]),
  r: () => decide(data.labels[shown[at]]),
  d: () => decide("drop"),
  l: () => $("relabel").focus(),
};

function act(key) {
  const action = { u: undo, s: save, ...(isChecking() ? forVerdicts : forDecisions) }[key];
  if (key in moves) go(at + moves[key]);
  else action?.();
  return key in moves || action !== undefined;
}

function relabel(event) {
  if (event.key === "Enter") {
    const typed = $("relabel").value.trim();
    const starting = data.classes.filter((each) => typed && each.toLowerCase().startsWith(typed.toLowerCase()));
    const label = data.classes.indexOf(data.classes.includes(typed) || starting.length !== 1 ? typed : starting[0]);
    $("status").textContent = label < 0 ? `No one class is called ${typed}.` : "";
    if (label < 0) return;
    decide(label);
  } else if (event.key !== "Escape") return;
  $("relabel").value = "";
  $("relabel").blur();
}

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("select, input:not([type=checkbox])");
  if (!(isTyping || event.ctrlKey || event.metaKey || event.altKey) && act(event.key.toLowerCase())) event.preventDefault();
});
for (const button of document.querySelectorAll("[data-key]")) button.onclick = () => act(button.dataset.key);
for (const id of ["kind", "given", "suggested", "open"]) $(id).onchange = () => { filter(); $(id).blur(); };
$("relabel").onkeydown = relabel;
$("place").onchange = () => { go(Math.trunc($("place").value) - 1); $("place").blur(); };
$("earlier").onclick = () => act("pageup");
$("later").onclick = () => act("pagedown");
// Another tab with this page has made a decision.
window.addEventListener("storage", () => { state = stored(); draw(); });

for (const [kind, title] of Object.entries(KINDS)) {
  const count = data.lists[kind].length;
  if (count) $("kind").add(new Option(`${title} (${count.toLocaleString("en")})`, kind));
}
for (const id of ["given", "suggested"]) $(id).append(new Option("any", ""), ...data.classes.map((name, n) => new Option(name, n)));
$("classes").append(...data.classes.map((name) => new Option(name)));
try {
  state = stored();
} catch {
  // Storage is turned off, which the first decision will say.
}
filter();
