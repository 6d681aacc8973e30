// Charts, as Vega-Lite specs. Names reach them only as values and titles, never as expressions.
const SHAPES = ["circle", "square", "diamond", "triangle-up", "triangle-down", "cross", "triangle-right"];
const CONFIG = { font: "system-ui, sans-serif", view: { stroke: null }, axis: { gridColor: "#eceff2", titleFontWeight: 400 }, title: { anchor: "start", fontSize: 13, limit: 300 } };
const drawn = new Set();

// What is far from the screen is made only once it comes near, so that a click is answered at once.
const waiting = new Map();
const nearing = new IntersectionObserver(
  (entries) => entries.filter((each) => each.isIntersecting).forEach(({ target }) => fill(target)),
  { rootMargin: "200px" },
);

function fill(holder) {
  const make = waiting.get(holder);
  waiting.delete(holder);
  nearing.unobserve(holder);
  make?.();
}

function later(holder, height, make) {
  holder.style.minHeight = `${height}px`;
  waiting.set(holder, make);
  nearing.observe(holder);
  return holder;
}

function forgetCharts() {
  for (const each of drawn) each.finalize();
  drawn.clear();
  waiting.clear();
  nearing.disconnect();
}

function chart(title, height, makeSpec) {
  const [figure, plot] = [element("figure", { className: "chart" }), element("div", { role: "img", ariaLabel: title })];
  return later(figure, height + 40, async () => {
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done))); // The tables are painted first.
    if (!figure.isConnected) return;
    figure.append(plot);
    const spec = { title, width: figure.clientWidth, height, autosize: { type: "fit", contains: "padding" }, background: "white", config: CONFIG, ...makeSpec() };
    const result = await vegaEmbed(plot, spec, { actions: false, renderer: "svg" });
    drawn.add(result);
    const save = async (kind) => download(`${title.replace(/[^\w.]+/g, "-")}.${kind}`, await result.view.toImageURL(kind, kind === "png" ? 3 : 1));
    figure.append(element("p", { className: "tools" }, "Save as ", ...["svg", "png"].map((kind) => element("button", { onclick: () => save(kind) }, kind.toUpperCase()))));
  });
}

// At most seven lines can be told apart. Each keeps its slot unless an earlier one has it.
function slotsOf(view, has) {
  const slots = new Map();
  const wanted = new Set([...data.highlighted, ...view.comparisons.map((each) => each.baseline), ...view.best]);
  const chosen = [...wanted].filter((each) => view.methods.includes(each) && has(each)).slice(0, SHAPES.length);
  for (const method of data.priority.filter((each) => chosen.includes(each))) {
    let slot = data.priority.indexOf(method) % SHAPES.length;
    while ([...slots.values()].includes(slot)) slot = (slot + 1) % SHAPES.length;
    slots.set(method, slot);
  }
  return new Map(view.methods.filter((each) => slots.has(each)).map((each) => [each, slots.get(each)]));
}

// `lines` has for each its `name`, `slot` and `points` of x and y.
function lineSpec(lines, x, yTitle) {
  const domain = lines.map((each) => each.name);
  const by = (range) => ({
    field: "name",
    scale: { domain, range: lines.map((each) => range[each.slot % range.length]) },
    legend: { title: null, orient: "bottom", columns: 2, labelLimit: 130, symbolSize: 45 },
  });
  const values = lines.flatMap(({ name, slot, points, isBold }) =>
    points.map(([x, y], at) => ({ name, x, y, width: isBold ? 3 : 1.5, dashes: data.dashes[slot % SHAPES.length].map((n) => 1.5 * n), shown: (points.length - 1 - at) % Math.ceil(points.length / 6) === 0 })),
  );
  const color = by(data.colours);
  // Under the pointer is an invisible band for each x, which lists every line's value there.
  const bands = [...new Set(values.map((each) => each.x))].map((at) => {
    const here = values.filter((each) => each.x === at && each.y !== null).map(({ name, y }) => [`${name} `, Number(y.toPrecision(4))]);
    return { x: at, tip: { title: `${x.title} ${at}`, ...Object.fromEntries(here) } };
  });
  const y = { field: "y", type: "quantitative", title: yTitle, scale: { zero: false } };
  return {
    data: { values: values.filter((each) => each.y !== null) },
    encoding: { x: { field: "x", type: "quantitative", ...x } },
    layer: [
      { mark: "line", encoding: { y, color, strokeDash: { field: "dashes", type: "nominal", scale: null }, strokeWidth: { field: "width", type: "quantitative", scale: null } } },
      { transform: [{ filter: "datum.shown" }], mark: { type: "point", filled: true, opacity: 1, size: 45 }, encoding: { y, color, shape: by(SHAPES) } },
      {
        data: { values: bands },
        params: [{ name: "near", select: { type: "point", on: "pointerover", clear: "pointerout" } }],
        mark: { type: "rule", clip: true, aria: false, strokeWidth: { expr: `width / ${Math.max(1, bands.length - 1)}` } },
        encoding: { opacity: { condition: { param: "near", empty: false, value: 0.08 }, value: 0 }, tooltip: { field: "tip" } },
      },
    ],
  };
}

function curveCharts(view, curvesOf, yTitle) {
  return view.settings.flatMap((setting) => {
    const curves = curvesOf(setting.comparison)?.[setting.condition];
    if (!view.methods.some((each) => curves?.means[each])) return [];
    const lines = () =>
      [...slotsOf(view, (each) => curves.means[each])].map(([method, slot]) => ({
        name: nameOf(view, method, [setting]),
        slot,
        isBold: data.highlighted.includes(method),
        points: curves.epochs.map((epoch, at) => [epoch, curves.means[method][at]]),
      }));
    const x = { title: "Epoch", scale: { nice: false }, axis: { tickMinStep: 1 } };
    return [chart(titleOf(view, setting), 340, () => lineSpec(lines(), x, yTitle ?? `${setting.comparison.scored} (%)`))];
  });
}

function sweepCharts(view) {
  return view.comparisons.flatMap((comparison) =>
    comparison.sweeps.flatMap(({ axis, values, scale }) => {
      const chosen = values.filter(([method]) => view.methods.includes(method));
      const settings = view.settings.filter((each) => each.comparison === comparison);
      const lines = settings.map((setting, slot) => ({
        name: setting.condition + (chosen.some(([method]) => failuresOf(view, method, [setting])) ? " (runs failed)" : ""),
        slot,
        points: chosen.map(([method, value]) => [scale === "point" ? String(value) : value, cellOf(setting, view.rule, method)?.mean ?? null]),
      }));
      const x = scale === "point" ? { type: "ordinal", sort: null } : { scale: { type: scale, nice: false, zero: false, padding: 8 }, axis: { values: chosen.map((each) => each[1]), format: "~g" } };
      return chosen.length > 1 ? [chart(`${comparison.short}: ${axis}`, 320, () => lineSpec(lines, { ...x, title: axis }, `${comparison.scored} (%)`))] : [];
    }),
  );
}

// A row for each method. `values` have its `name` and `x`, and perhaps a bar from `low` to `high`.
function rowChart(title, xTitle, values, scale = { zero: false }, shape = {}) {
  const names = [...new Set(values.map((each) => each.name))];
  const tooltip = [{ field: "name", title: " " }, { field: "x", title: xTitle, format: ".3~g" }];
  return chart(title, 16 * names.length + 90 + (shape.field ? 30 : 0), () => ({
    data: { values },
    encoding: { y: { field: "name", type: "nominal", sort: names, title: null, axis: { grid: true, labelLimit: 160 } } },
    layer: [
      { transform: [{ filter: "isValid(datum.low)" }], mark: { type: "rule", clip: true, color: data.colours[2] }, encoding: { x: { field: "low", type: "quantitative" }, x2: { field: "high" } } },
      { mark: { type: "point", filled: true, size: 50, color: data.colours[2] }, encoding: { x: { field: "x", type: "quantitative", title: xTitle, scale }, shape, tooltip } },
    ].slice(values.some((each) => "low" in each) ? 0 : 1),
  }));
}

function matrixChart(view, setting) {
  const { cells: [rows, columns, shares], names, wrong } = setting.comparison.matrices[setting.condition];
  const side = (field, title) => ({ field, title, type: "nominal", scale: { domain: names }, axis: { labels: names.length <= 30, ticks: false, labelLimit: 70 } });
  return chart(`${titleOf(view, setting)}: ${wrong.toFixed(1)}% wrong`, 320, () => ({
    data: { values: shares.map((share, at) => ({ truth: names[rows[at]], label: names[columns[at]], share })) },
    mark: { type: "rect", tooltip: true },
    encoding: { y: side("truth", "True class"), x: side("label", "Label"), color: { field: "share", type: "quantitative", title: "%", scale: { type: "sqrt", domain: [0, 100], scheme: "blues" } } },
  }));
}
