// A table has a `heading`, `header`, perhaps `groups` over it, `rows` of `cells`, and `notes`.
// A cell has its `text`, and perhaps a `mark` and a `title`.
function tableElement(table) {
  const cell = (tag, { text, mark, title }) => {
    const made = document.createElement(tag);
    made.textContent = text;
    if (mark) made.className = mark;
    if (title) made.title = title;
    if (tag === "th") made.scope = "row";
    return made;
  };
  const rows = table.rows.flatMap(({ cells, family, isHighlighted }, at) => [
    ...(family && family !== table.rows[at - 1]?.family
      ? [element("tr", { className: "family" }, element("th", { colSpan: cells.length, scope: "rowgroup" }, family))]
      : []),
    element("tr", { className: isHighlighted ? "highlighted" : "" }, ...cells.map((each, column) => cell(column ? "td" : "th", each))),
  ]);
  const groups = table.groups && element("tr", { className: "groups" }, ...spansOf(table).map(([title, colSpan]) => element("th", { colSpan }, title)));
  const header = element("tr", {}, ...table.header.map((each) => element("th", { scope: "col" }, each)));
  const buttons = Object.entries({ Markdown: asMarkdown, LaTeX: asLatex, CSV: asCsv }).map(([name, write]) =>
    element("button", { onclick: () => copy(write(table), `the table as ${name}`) }, name),
  );
  return element(
    "div",
    { className: "table" },
    element("h3", {}, table.heading),
    element("div", { className: "scroll", tabIndex: 0, role: "region", ariaLabel: table.heading }, element("table", {}, element("thead", {}, groups, header), element("tbody", {}, ...rows))),
    element("p", { className: "tools" }, "Copy as ", ...buttons),
    element("ul", { className: "notes" }, ...table.notes.map((each) => element("li", {}, each))),
  );
}

function spansOf({ groups }) {
  const starts = groups.map((_, at) => at).filter((at) => !at || groups[at] !== groups[at - 1]);
  return starts.map((at, number) => [groups[at], (starts[number + 1] ?? groups.length) - at]);
}

const flatHeader = ({ header, groups }) => header.map((each, at) => (groups?.[at] ? `${groups[at]}: ${each}` : each));
const oneLine = (text) => text.replace(/\s+/g, " ");

function asMarkdown(table) {
  const plain = (text) => oneLine(text).replace(/[\\`*_[\]<>|$&~]/g, "\\$&");
  const marked = ({ text, mark }) => ({ best: `**${plain(text)}**`, level: `<ins>${plain(text)}</ins>` })[mark] ?? plain(text);
  const rows = [flatHeader(table).map(plain), table.header.map((_, at) => (at ? "--:" : ":--")), ...table.rows.map((row) => row.cells.map(marked))];
  return `${plain(table.heading)}\n\n${rows.map((row) => `| ${row.join(" | ")} |`).join("\n")}\n\n${table.notes.map(plain).join("  \n")}\n`;
}

function asLatex(table) {
  const plain = (text) => [...oneLine(text)].map((each) => data.latex[each] ?? each).join("").replace(/"([^"]*)"/g, "``$1''");
  const marked = ({ text, mark }) => ({ best: `{\\bfseries\\boldmath ${plain(text)}}`, level: `\\underline{${plain(text)}}` })[mark] ?? plain(text);
  const line = (cells) => `${cells.join(" & ")} \\\\`;
  const groups = table.groups ? [line(spansOf(table).map(([title, count]) => `\\multicolumn{${count}}{c}{${plain(title)}}`))] : [];
  const caption = [table.heading, ...table.notes].map((each) => plain(each).replace(/\.?$/, ".")).join(" ");
  return [
    `\\begin{table}\n\\centering\\footnotesize\n\\caption{${caption}}`,
    `\\begin{tabular}{l${"r".repeat(table.header.length - 1)}}\n\\toprule`,
    ...groups,
    line(table.header.map(plain)),
    "\\midrule",
    ...table.rows.map((row) => line(row.cells.map(marked))),
    "\\bottomrule\n\\end{tabular}\n\\end{table}\n",
  ].join("\n");
}

function asCsv(table) {
  // A spreadsheet would run text that begins as a formula does.
  const quoted = (text) => `"${text.replace(/^(?![-+]\d*\.?\d+$)[-+=@\t\r]/, "'$&").replaceAll('"', '""')}"`;
  const rows = [flatHeader(table), ...table.rows.map((row) => row.cells.map((each) => each.text))];
  return rows.map((row) => `${row.map(quoted).join(",")}\n`).join("");
}

async function copy(text, what) {
  try {
    await navigator.clipboard.writeText(text);
    $("status").textContent = `Copied ${what}.`;
  } catch {
    download("copied.txt", URL.createObjectURL(new Blob([text])));
    $("status").textContent = `The browser allows no copying, so ${what} was saved as copied.txt.`;
  }
  setTimeout(() => $("status").replaceChildren(), 4000);
}

function spreadText(cell) {
  if (!cell?.n) return cell?.failed ? `${cell.failed} failed` : "–";
  const spread = cell.sd === null ? "" : ` ± ${fixed(cell.sd)}`;
  return `${fixed(cell.mean)}${spread}${cell.failed ? ` (${cell.failed} failed)` : ""}`;
}

// Methods by settings. `cellAt` gives a cell from a setting's number and a method.
function methodTable(view, heading, settings, cellAt, notes) {
  const only = view.comparisons.length === 1 ? view.comparisons[0] : null;
  const names = view.methods.map((each) => data.names[each]).join("");
  return {
    heading: `${only ? only.title : "All data sets"}. ${heading.replace("{scored}", (only ?? { scored: "Test accuracy" }).scored)}`,
    header: ["method", ...settings.map((each) => each.condition)],
    groups: only ? null : ["", ...settings.map((each) => each.comparison.short)],
    rows: view.methods.map((method) => ({
      family: data.families[method],
      isHighlighted: data.highlighted.includes(method),
      cells: [{ text: `${nameOf(view, method)} ${only?.remarks[method] ?? ""}`.trim() }, ...settings.map((_, at) => cellAt(at, method))],
    })),
    notes: [...notes, ...Object.entries(data.marks).filter(([mark]) => names.includes(mark)).map((each) => each.join(" "))],
  };
}

function seedNote(view, measure, settings) {
  const counts = settings.flatMap((setting) => view.methods.map((each) => cellOf(setting, measure, each)?.n).filter(Boolean));
  const [fewest, most] = [Math.min(...counts), Math.max(...counts)];
  return most > 1 ? `Mean ± sd over ${fewest === most ? "" : `${fewest} to `}${most} seeds.` : "One seed, so no difference can be tested.";
}

function accuracyTable(view) {
  const { settings, rule } = view;
  const marks = settings.map((each) => marksOf(view, each));
  const cellAt = (at, method) => {
    const cell = cellOf(settings[at], rule, method);
    const interval = cell?.margin ? `, 95% interval ${(cell.mean - cell.margin).toFixed(1)} to ${(cell.mean + cell.margin).toFixed(1)}` : "";
    return { text: spreadText(cell), mark: cell?.failed ? "failed" : marks[at].get(method), title: cell && counted(cell.n, "seed") + interval };
  };
  const own = view.comparisons.flatMap((each) => each.notes.map((note) => (view.comparisons.length > 1 ? `${each.short}: ${note}` : note)));
  const failed = view.methods.some((each) => failuresOf(view, each)) ? [data.notes.failed] : [];
  const notes = [seedNote(view, rule, settings), data.notes.bold, data.notes.underlined, ...failed];
  const table = methodTable(view, data.headings[rule], settings, cellAt, [...notes, ...own.filter((each) => view.comparisons.length === 1 || !each.includes("[paper"))]);
  const ceilings = settings.map((each) => each.comparison.ceiling[rule]);
  if (ceilings.some(Boolean)) table.rows.push({ cells: [data.ceilingName, ...ceilings].map((text) => ({ text: text || "–" })) });
  return table;
}

function differenceTable(view) {
  const cellAt = (at, method) => {
    const { difference, differenceMargin: margin, p } = cellOf(view.settings[at], view.rule, method) ?? { difference: null };
    if (difference === null) return { text: "–" };
    const interval = margin === null ? "" : ` [${signed(difference - margin)}, ${signed(difference + margin)}]`;
    return { text: `${signed(difference)}${interval}${p !== null && p <= 0.05 ? " *" : ""}`, title: p === null ? "" : `p = ${p.toFixed(3)}` };
  };
  const baselines = [...new Set(view.comparisons.map((each) => each.baselineName))].join(" or ");
  const note = "The mean over the seeds that both have, with its 95% interval. * differs by a paired t-test, with Holm's correction, at 5%.";
  return methodTable(view, `Points against ${baselines}, by "${view.rule}"`, view.settings, cellAt, [note]);
}

function measureTable(view, measure) {
  const settings = view.settings.filter((setting) => view.methods.some((each) => cellOf(setting, measure, each)?.n));
  const cellAt = (at, method) => ({ text: spreadText(cellOf(settings[at], measure, method)) });
  return settings.length ? methodTable(view, data.headings[measure], settings, cellAt, [seedNote(view, measure, settings)]) : null;
}
