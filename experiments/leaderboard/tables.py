"""The tables of docs/findings.md and the README. Each function is named as its table is there."""

import pandas as pd

from dat_bench.config.papers import paper_of
from dat_bench.report.cell_statistics import MISSING
from dat_bench.report.statistics import LEVEL

_BEST_SHOWN = 8
_ALWAYS_SHOWN = ("logistic-regression", "dat")
_DETECTORS = {"audit-clean": "`audit`", "confident-learning": "cleanlab", "aum": "AUM"}


def markdown(frame):
    rows = [
        [frame.index.name or "", *frame.columns],
        *frame.astype(object).fillna(MISSING).itertuples(name=None),
    ]
    lines = [f"| {' | '.join(map(str, row))} |" for row in rows]
    return "\n".join([lines[0], "|:--|" + "--:|" * len(frame.columns), *lines[1:]])


def by_setting(cells, column):
    table = cells.pivot(index="name", columns="setting", values=column)
    return table.dropna(how="all", axis=1).sort_index(axis=1)


def mean_leads(cells):
    """Of the methods that ran in all of these settings, best first."""
    return by_setting(cells, "lead").dropna().mean(axis=1).sort_values(ascending=False)


def noisy_synthetic(cells):
    return cells[~cells["real"] & (cells["wrong"] > 0)]


def _signed(value):
    return f"{value:+z.1f}".replace("-", "−").replace("+0.0", "0.0")


def _lead(cell):
    return _signed(cell["lead"]) + "\\*" * (cell["p"] <= LEVEL)


def _best(cells, column):
    """For each setting, the method that is highest in this column."""
    return cells.loc[cells.groupby("setting", observed=True)[column].idxmax()].set_index("setting")


def _of(cells, method):
    return cells[cells["method"] == method].set_index("setting")


def _decimals(values):
    return values.map("{:.1f}".format, na_action="ignore")


def _named(cells, column):
    return _decimals(cells[column]) + " (" + cells["name"] + ")"


def _real_unhelped(cells):
    return cells[cells["real"] & ~cells["helped"]]


def headline(results):
    plain = _real_unhelped(results.leaderboard)
    columns = {
        "Wrong labels": (100 * _of(plain, "ce")["wrong"]).map("{:.0f}%".format),
        "CE": _decimals(_of(plain, "ce")["accuracy"]),
        "Logistic regression": _decimals(_of(plain, "logistic-regression")["accuracy"]),
        "DAT": _decimals(_of(plain, "dat")["accuracy"]),
        "Chosen by validation": _named(_best(plain, "val"), "accuracy"),
        "Best in hindsight": _named(_best(plain, "accuracy"), "accuracy"),
        "CE on the true labels": _decimals(_of(plain, "ce")["ceiling"]),
    }
    return pd.DataFrame(columns).rename_axis("Data")


def against_ce(results):
    plain = _real_unhelped(results.leaderboard)
    others = plain[plain["method"] != "ce"]
    significant, leads = others["p"] <= LEVEL, others.groupby("setting", observed=True)["lead"]
    columns = {
        "Seeds": _of(plain, "ce")["seeds"],
        "CE, tuned": _decimals(_of(plain, "ce")["accuracy"]),
        "CE, untuned": _decimals(_of(_real_unhelped(results.untuned), "ce")["accuracy"]),
        "Median lead": leads.median().map(_signed),
        "Largest lead": _best(others, "lead").apply(_lead, axis=1),
    }
    for name, side in (("better", others["lead"] > 0), ("worse", others["lead"] < 0)):
        counts = (significant & side).groupby(others["setting"], observed=True).sum()
        columns[f"Significantly {name}"] = counts.astype(str) + " of " + leads.size().astype(str)
    last = _best(others, "last")
    gaps = (last["last"] - _of(plain, "ce")["accuracy"]).map(_signed)
    columns["Largest lead without stopping"] = gaps + " (" + last["name"] + ")"
    return pd.DataFrame(columns).rename_axis("Data")


def _leads(cells, names):
    table = by_setting(cells.assign(text=cells.apply(_lead, axis=1)), "text")
    table.columns = table.columns.astype(str)
    table["Mean"] = mean_leads(cells).map(_signed)
    table["Time"] = by_setting(cells, "time").median(axis=1).map("{:.1f}×".format)
    return table.loc[names].rename_axis("Method")


def best_methods(results):
    plain = _real_unhelped(results.leaderboard)
    order = mean_leads(plain).index
    shown = {*order[:_BEST_SHOWN], *plain["name"][plain["method"].isin(_ALWAYS_SHOWN)]}
    return _leads(plain, [each for each in order if each in shown])


def helped_methods(results):
    cells = results.leaderboard
    helped = cells[cells["real"] & cells["helped"]]
    order = by_setting(helped, "lead").mean(axis=1).sort_values(ascending=False).index
    return _leads(helped, sorted(order, key=lambda name: "‡§°†".index(name[-1])))


def rank_correlations(cells):
    """Spearman's, between the orders in which two settings put the methods that get no help."""
    return by_setting(cells[~cells["helped"]], "accuracy").corr("spearman")


def synthetic_against_real(results):
    cells = results.leaderboard
    plain = cells[~cells["helped"]]
    leads, real = by_setting(plain, "lead"), by_setting(_real_unhelped(cells), "lead")
    predictors = {
        "All synthetic noise": lambda _: by_setting(noisy_synthetic(plain), "lead"),
        "Digits, sym 0.5": lambda _: leads[["Digits sym 0.5"]],
        "Fashion-MNIST, sym 0.5": lambda _: leads[["Fashion sym 0.5"]],
        "Digits, no noise": lambda _: leads[["Digits clean"]],
        "The other real sets": lambda own: real.drop(columns=own),
        "Its own noisy validation": lambda own: by_setting(plain, "val")[[own]],
    }
    table = pd.DataFrame(
        {
            own: {
                name: leads[own].corr(scores(own).mean(axis=1), "spearman")
                for name, scores in predictors.items()
            }
            for own in real
        }
    )
    table["Mean"] = table.mean(axis=1)
    return table.map(lambda each: f"{each:z.2f}".replace("-", "−")).rename_axis("The order by")


def dat(results):
    cells, untuned = results.leaderboard, results.untuned
    plain = cells[~cells["helped"]]
    by_rank = plain.groupby("setting", observed=True)["accuracy"]
    ranks = by_rank.rank(ascending=False, method="min").astype(int).astype(str)
    own = _of(plain.assign(rank=ranks + " of " + by_rank.transform("size").astype(str)), "dat")
    variants = untuned[untuned["method"] == "dat"]
    betas = variants["changed"].str.removeprefix("beta=").replace("", "auto")
    fixed = variants.assign(beta=betas).pivot(index="setting", columns="beta", values="accuracy")
    order = ["auto", *sorted(fixed.columns.drop("auto"), key=float)]
    columns = {"Lead over CE": own.apply(_lead, axis=1), "Rank": own["rank"]}
    columns |= {f"β {each}": _decimals(fixed[each]) for each in order}
    return pd.DataFrame(columns).rename_axis("Data")


def detectors(results):
    plain = _real_unhelped(results.leaderboard)
    own = plain[~plain["method"].isin([*_DETECTORS, "ce"])]
    columns = {"By chance": _decimals(100 * _of(plain, "ce")["wrong"])}
    columns |= {name: _decimals(_of(plain, each)["ap"]) for each, name in _DETECTORS.items()}
    columns |= {
        "CE's own": _decimals(_of(plain, "ce")["ap"]),
        "The median method's own": _decimals(own.groupby("setting", observed=True)["ap"].median()),
        "The best method's own": _named(_best(own, "ap"), "ap"),
    }
    return pd.DataFrame(columns).rename_axis("Data")


def validation_ranks(results):
    ranks = results.validation_ranks
    shown = ranks[ranks.index.isin([*ranks.index[:_BEST_SHOWN], "ce", *_ALWAYS_SHOWN])]
    table = shown.map("{:g}".format).assign(Mean=_decimals(shown["Mean"]))
    return table.rename(lambda each: paper_of(each).name).rename_axis("Method")
