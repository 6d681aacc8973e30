// The answer, and the sections below it.
function answerOf(view) {
  const [first, second] = view.best.filter((each) => view.shared.methods.includes(each));
  if (!data.comparisons.length) return [element("h2", {}, "There are only trials so far."), element("p", {}, "dat-bench run --tuned runs the chosen settings.")];
  if (first === undefined) return [element("h2", {}, "No run has a score in this view.")];
  const { settings } = view.shared;
  const score = (method) => mean(settings.map((each) => cellOf(each, view.rule, method).standing));
  const name = (method) => nameOf(view, method, settings);
  const where = settings.length === 1 ? `${settings[0].comparison.short}, ${settings[0].condition}` : `${settings.length} settings`;
  const by = `${settings.length === 1 ? "On" : "Over"} ${where}, by the rule "${view.rule}",`;
  if (second === undefined) return [element("h2", {}, `${name(first)} scores ${fixed(score(first))}.`), element("p", {}, `${by} there is no other method to compare it with.`)];
  const beats = (a, b) => settings.filter((each) => cellOf(each, view.rule, b).beatenBy?.includes(a)).length;
  const lead = (other) => `${(score(first) - score(other)).toFixed(1)} points ahead of ${name(other)}`;
  const sureness = (other) => {
    if (!settings.some((each) => cellOf(each, view.rule, other).tested)) return `With one seed, the gap to ${name(other)} cannot be tested.`;
    if (settings.length === 1) return `Its lead over ${name(other)} is ${beats(first, other) ? "" : "not "}significant.`;
    return `It is significantly better than ${name(other)} in ${beats(first, other)} of them, and worse in ${beats(other, first)}.`;
  };
  const baseline = settings[0].comparison.baseline;
  const others = [second, ...(view.shared.methods.includes(baseline) && ![first, second].includes(baseline) ? [baseline] : [])];
  const skipped = view.settings.length - settings.length;
  const unranked = view.methods.length - view.shared.methods.length;
  const sentences = [
    `${by} its mean is ${fixed(score(first))}${others[1] === undefined ? "" : `, which is ${lead(baseline)}`}.`,
    ...others.map(sureness),
    skipped && `This leaves out ${counted(skipped, "setting")} that not all methods have.`,
    unranked && `The table ends with ${counted(unranked, "method")} that ran in fewer settings.`,
  ];
  return [element("h2", {}, `${name(first)} leads, ${lead(second)}.`), element("p", {}, sentences.filter(Boolean).join(" "))];
}

function commandsOf(view) {
  const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);
  const isAll = view.picked.length === everyMethod.length && !data.isOrdered;
  // Empty brackets name the row that has no setting changed.
  const rows = view.methods.map((each) => (data.labels[each].includes("(") ? data.labels[each] : `${data.methods[each]} ()`));
  const isAlone = (each) => data.methods.indexOf(each) === data.methods.lastIndexOf(each);
  const typed = rows.map((row, at) => (isAlone(data.methods[view.methods[at]]) && !row.includes("=") ? data.methods[view.methods[at]] : row));
  const noise = [...new Set(view.settings.map((each) => each.condition))].join(",");
  const flags = ["--rule", view.rule, ...(isAll ? [] : ["--methods", typed.join(",")]), ...(view.noise || data.choseNoise ? ["--noise", noise] : []), ...data.flags];
  return [...view.comparisons.flatMap((each) => each.commands), ["dat-bench", "report", ...flags].map(quoted).join(" ")].join("\n");
}

function commandElement(view) {
  const text = commandsOf(view);
  const advice = "Paste these into an empty folder. They run every method, since the tests are corrected for all of them.";
  const button = element("button", { onclick: () => copy(`${text}\n`, "the commands") }, "Copy the commands");
  return element("details", { className: "commands" }, element("summary", {}, "Repeat these tables"), element("p", {}, advice), element("pre", {}, text), button);
}

const grid = (charts) => charts.length && element("div", { className: "charts" }, ...charts);
const words = (text) => element("p", {}, text);

function laterTable(view, make) {
  const holder = element("div");
  return later(holder, 28 * view.methods.length + 150, () => holder.append(tableElement(make())));
}

function measures(view, names) {
  const has = (name) => view.settings.some((setting) => view.methods.some((each) => cellOf(setting, name, each)?.n));
  return names.filter(has).map((name) => laterTable(view, () => measureTable(view, name)));
}

function ranksOf(view) {
  const { settings, methods } = view.ranked;
  if (methods.length < 3 || settings.length < 2) return [];
  const { ranks, differ, critical } = meanRanks(view.ranked);
  const values = view.methods.filter((each) => ranks.has(each)).map((each) => ({ name: nameOf(view, each, view.settings), x: ranks.get(each), low: ranks.get(each) - critical / 2, high: ranks.get(each) + critical / 2 }));
  const left = view.methods.filter((each) => !ranks.has(each)).map((each) => nameOf(view, each));
  const verdict = differ ? "Two methods differ if their bars do not meet (Friedman and Nemenyi, 5%)." : "Friedman's test finds no difference.";
  const notes = [verdict, view.methods.some((each) => failuresOf(view, each)) && "A failed run counts as 0.", left.length && `Not ranked, for lack of a result in every setting: ${left.join(", ")}.`];
  return [words(notes.filter(Boolean).join(" ")), grid([rowChart(`Mean rank over ${settings.length} settings`, "Mean rank; 1 is best", values, { domain: [0.5, methods.length + 0.5], nice: false })])];
}

function curvesOf(view, charts) {
  const note = view.methods.length > SHAPES.length && "A chart draws seven methods: the baseline and the best. Choose others under Methods.";
  return charts.length ? [note && words(note), grid(charts)] : [];
}

function timeOf(view) {
  const seconds = (method) => mean(view.shared.settings.map((each) => cellOf(each, "seconds", method)?.mean ?? NaN));
  const values = view.methods.map((each) => ({ name: nameOf(view, each, view.settings), x: seconds(each) })).filter((each) => each.x > 0);
  return values.length ? [grid([rowChart("Training time, the best method first", "Seconds a run", values, { type: "log" })]), ...measures(view, ["seconds"])] : [];
}

function tuningOf(view) {
  const datasets = view.comparisons.map((each) => each.dataset);
  return data.tuning.filter((each) => !view.dataset || datasets.includes(each.dataset)).flatMap((study) => {
    const place = (row) => (view.methods.includes(row.method) ? view.methods.indexOf(row.method) : view.methods.length);
    const rows = study.rows.filter((row) => view.picked.includes(row.method) && (!view.noise || row.condition === view.noise)).toSorted((a, b) => place(a) - place(b));
    const charts = [...new Set(rows.map((row) => row.condition))].map((condition) => {
      const role = (row, trial) => (Number(trial) === row.choice ? "the choice" : trial === "0" ? "the default" : "another trial");
      const values = rows.filter((row) => row.condition === condition).flatMap((row) => Object.entries(row.scores).map(([trial, x]) => ({ name: nameOf(view, row.method), x, role: role(row, trial) })));
      const shape = { field: "role", title: null, legend: { orient: "bottom" }, scale: { domain: ["the choice", "the default", "another trial"], range: ["diamond", "triangle-up", "M0,-1L0.1,-1L0.1,1L0,1Z"] } };
      return rowChart(`${study.dataset}, ${condition}: trials`, "Agreement with noisy validation labels (%)", values, { zero: false }, shape);
    });
    const cells = (row) => [nameOf(view, row.method), row.condition, ...row.cells].map((text) => ({ text }));
    const table = { heading: `${study.title}. ${study.heading}`, header: ["method", "noise", ...study.header.slice(2)], rows: rows.map((row) => ({ cells: cells(row) })), notes: study.notes };
    return rows.length ? [tableElement(table), grid(charts)] : [];
  });
}

function protocolOf(view) {
  const list = (pairs) => element("dl", {}, ...pairs.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value || "none")]));
  return view.comparisons.map((each) => {
    const settings = view.methods.filter((method) => method in each.settings).map((method) => [nameOf(view, method), each.settings[method]]);
    return element("details", { open: view.comparisons.length === 1 }, element("summary", {}, each.title), list([...Object.entries(each.protocol), ...settings]));
  });
}

// By title, each with its elements. One that has none is left out.
function sectionsOf(view) {
  if (!view.methods.length) return { Tuning: tuningOf(view) };
  const logged = [...new Set(view.comparisons.flatMap((each) => each.logged.map(([name]) => name)))];
  return {
    Accuracy: [tableElement(accuracyTable(view)), commandElement(view)],
    Ranks: ranksOf(view),
    Differences: view.methods.length > 1 ? [laterTable(view, () => differenceTable(view)), ...measures(view, ["balanced"])] : measures(view, ["balanced"]),
    Curves: curvesOf(view, curveCharts(view, (each) => each.curves.accuracy)),
    Memorisation: curvesOf(view, curveCharts(view, (each) => each.curves.memorised, data.notes.learned)),
    Settings: [grid(sweepCharts(view))],
    Logged: logged.map((name) => grid(curveCharts(view, (each) => new Map(each.logged).get(name), name))),
    Detection: measures(view, ["auroc", "ap"]),
    Time: timeOf(view),
    Noise: [grid(view.settings.filter((each) => each.comparison.matrices[each.condition]).map((each) => matrixChart(view, each)))],
    Tuning: tuningOf(view),
    Protocol: [words("For one seed, every method gets the same split, labels and first network. None can reach true labels or test data, beyond what its mark says."), ...protocolOf(view)],
  };
}
