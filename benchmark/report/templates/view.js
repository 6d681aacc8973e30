// What the controls have chosen. It lives in the address, so that a link restores it.
const everyMethod = data.labels.map((_, at) => at);
const FIELDS = ["mean", "sd", "n", "failed", "margin", "standing", "difference", "differenceMargin", "pairs", "p", "tested", "beatenBy"];
const cells = new Map();

function cellOf({ comparison, condition }, measure, method) {
  const row = comparison.cells[measure]?.[condition]?.[method];
  if (row && !cells.has(row)) cells.set(row, Object.fromEntries(FIELDS.map((name, at) => [name, row[at] ?? null])));
  return cells.get(row);
}

function readView() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const chosen = data.comparisons.filter((each) => each.short === asked.get("dataset"));
  const comparisons = chosen.length ? chosen : data.comparisons;
  const conditions = [...new Set(comparisons.flatMap((each) => each.conditions))];
  const noise = conditions.includes(asked.get("noise")) ? asked.get("noise") : "";
  const rule = data.rules.includes(asked.get("rule")) ? asked.get("rule") : data.rules[0];
  const picked = everyMethod.filter((each) => !asked.has("method") || asked.getAll("method").includes(data.labels[each]));
  const settings = comparisons.flatMap((comparison) =>
    comparison.conditions.filter((each) => !noise || each === noise).map((condition) => ({ comparison, condition })),
  );
  const present = picked.filter((method) => settings.some((each) => cellOf(each, rule, method)));
  const standingsOf = (some) => some.map((each) => (method) => cellOf(each, rule, method)?.standing ?? null);
  const standings = standingsOf(settings);
  const shared = sharedPart(standings, present);
  const best = bestFirst(standings, present, shared);
  const family = (method) => data.familyOrder.indexOf(data.families[method]);
  return {
    dataset: chosen[0]?.short ?? "",
    noise,
    rule,
    picked,
    conditions,
    settings,
    comparisons: [...new Set(settings.map((each) => each.comparison))],
    methods: (data.isOrdered ? present : best).toSorted((a, b) => family(a) - family(b)),
    best,
    shared: { methods: shared.methods, settings: settings.filter((_, at) => shared.settings.includes(standings[at])) },
    // Over several tables, a data set counts once.
    ranked: sharedPart(standingsOf(settings.filter((each) => chosen.length || each.comparison.counts)), present),
  };
}

function addressOf({ dataset, noise, rule, picked }) {
  const pairs = Object.entries({ dataset, noise, rule }).filter(([, value]) => value);
  const methods = picked.length === everyMethod.length ? [] : picked.length ? picked.map((each) => data.labels[each]) : [""];
  return `#${new URLSearchParams([...pairs, ...methods.map((each) => ["method", each])])}`;
}

function failuresOf(view, method, settings = view.settings) {
  return settings.reduce((sum, each) => sum + (cellOf(each, view.rule, method)?.failed ?? 0), 0);
}

function nameOf(view, method, settings) {
  const failed = settings ? failuresOf(view, method, settings) : 0;
  return `${data.highlighted.includes(method) ? "▸ " : ""}${data.names[method]}${failed ? ` (${failed} failed)` : ""}`;
}

const titleOf = (view, { comparison, condition }) => (view.comparisons.length > 1 ? `${comparison.short}, ${condition}` : condition);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
// As Python rounds, which takes a quarter to the even digit.
const fixed = (value) => (Math.abs(value) % 1 === 0.25 ? 0.999999 * value : value).toFixed(1);
const signed = (value) => `${value < 0 ? "" : "+"}${fixed(value)}`;

// In a setting: the best mean, and the others that no chosen method beats.
function marksOf(view, setting) {
  const found = view.methods.map((each) => [each, cellOf(setting, view.rule, each)]).filter(([, cell]) => cell?.n);
  const whole = found.length > 1 ? found.filter(([, cell]) => !cell.failed) : [];
  const top = Math.max(...whole.map(([, cell]) => rounded(cell.mean)));
  const chosen = new Set(view.methods);
  const isLevel = (cell) => cell.tested && !cell.beatenBy.some((each) => chosen.has(each));
  return new Map(whole.map(([method, cell]) => [method, rounded(cell.mean) === top ? "best" : isLevel(cell) ? "level" : ""]));
}
