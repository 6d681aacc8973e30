"""Run the trials of choices.toml, and print each candidate's score on noisy validation labels.

python experiments/recipes/choose.py [RECIPE...]
"""

import sys
import tomllib
from dataclasses import replace
from pathlib import Path

from dat_bench.config.experiment import read_experiment
from dat_bench.config.recipe import Recipe
from dat_bench.execution.sweep import execute
from dat_bench.planning.plan import make_plan
from dat_bench.results.frames import runs_frame

HERE = Path(__file__).parent
CONFIG = tomllib.loads((HERE / "choices.toml").read_text(encoding="utf-8"))
CANDIDATE = ["candidate"]
SETTING = ["dataset", "n_train", "noise", "rate"]


def plan_for(choice):
    """One plan for every candidate in every cell, so that they share data and workers."""
    experiments = []
    for cell in choice["cells"]:
        for candidate in choice["candidates"]:
            fields = CONFIG["candidates"][candidate] | cell.get("set", {}).get("recipe", {})
            options = CONFIG["shared"] | {"recipe": choice["recipes"][0]} | cell
            options |= {"set": {"recipe": fields}, "plugins": [HERE / "recipe_data.py"]}
            experiments.append(read_experiment(**options))
    return make_plan(replace(experiments[0], grids=[each.grids[0] for each in experiments]))


def candidate_of(record, choice):
    recipe = Recipe(**record.spec.recipe).model_dump().items()
    return next(e for e in choice["candidates"] if CONFIG["candidates"][e].items() <= recipe)


def scores(runs, classes):
    """Leads over chance, in percent of each setting's best, so that all settings weigh alike."""
    runs = runs.assign(lead=runs["noisy_val"] - 100 / runs["dataset"].map(classes))
    leads = runs.groupby([*CANDIDATE, "method", *SETTING])["lead"].mean()
    shares = 100 * leads / leads.groupby(SETTING).transform("max")
    table = shares.groupby([*CANDIDATE, "method"]).mean().unstack()
    return table.assign(mean=table.mean(axis=1)).sort_values("mean", ascending=False)


if __name__ == "__main__":
    for choice in CONFIG["choice"]:
        if not sys.argv[1:] or {*sys.argv[1:]} & {*choice["recipes"]}:
            plan = plan_for(choice)
            classes = {e.dataset.name: e.dataset.num_classes for e in plan.data.values()}
            records = execute(plan)
            names = {each.run_id: candidate_of(each, choice) for each in records}
            runs = runs_frame(records)
            runs["candidate"] = runs["run_id"].map(names)
            if (runs["status"] == "failed").any():
                sys.exit(f"Some trials failed; see {plan.folder.path / 'runs.csv'}.")
            print(
                f"\n{' and '.join(choice['recipes'])}\n{scores(runs, classes).round(1).to_string()}"
            )
