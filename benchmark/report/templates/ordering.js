// The order and the ranks of the chosen methods, as ordering.py and ranking.py find them.
// `standings` has for each setting a function from a method to its standing there, or to null.
const mean = (values) => values.reduce((sum, each) => sum + each, 0) / values.length;
const rounded = (value) => Math.round(value * 1e6) / 1e6;

function sharedPart(standings, methods) {
  const has = (setting, method) => setting(method) !== null;
  const choices = [
    (setting) => methods.every((each) => has(setting, each)),
    ...methods.map((method) => (setting) => has(setting, method)),
    (setting) => 2 * methods.filter((each) => has(setting, each)).length > methods.length,
  ];
  let best = { settings: [], methods: [], size: -Infinity };
  for (const settings of choices.map((each) => standings.filter(each)).filter((each) => each.length)) {
    const covered = methods.filter((method) => settings.every((each) => has(each, method)));
    const size = (covered.length - 1) * settings.length + covered.length / (methods.length + 1);
    if (size > best.size) best = { settings, methods: covered, size };
  }
  return best;
}

function bestFirst(standings, methods, shared) {
  const usual = standings.map((setting) => mean(shared.methods.map(setting).filter((each) => each !== null)));
  const key = (method) => {
    if (shared.methods.includes(method)) return rounded(mean(shared.settings.map((each) => each(method))));
    const leads = standings.map((each, at) => (each(method) === null ? NaN : each(method) - usual[at])).filter(Number.isFinite);
    return -1000 + (leads.length ? rounded(mean(leads)) : -1000);
  };
  const keys = new Map(methods.map((each) => [each, key(each)]));
  return methods.toSorted((a, b) => keys.get(b) - keys.get(a));
}

function meanRanks({ settings, methods }) {
  const [count, n] = [methods.length, settings.length];
  const bySetting = settings.map((setting) => {
    const scores = methods.map((each) => rounded(setting(each)));
    return scores.map((own) => 0.5 + scores.reduce((sum, each) => sum + (each > own) + (each === own) / 2, 0));
  });
  const ranks = methods.map((_, at) => mean(bySetting.map((each) => each[at])));
  const squares = (values) => values.reduce((sum, each) => sum + (each - (count + 1) / 2) ** 2, 0);
  const friedman = ((count - 1) * n * n * squares(ranks)) / squares(bySetting.flat());
  return {
    ranks: new Map(methods.map((each, at) => [each, ranks[at]])),
    differ: friedman > data.friedman[count - 2],
    critical: data.ranges[count - 2] * Math.sqrt((count * (count + 1)) / (12 * n)),
  };
}
