"""Write the tables and figures of docs/findings.md and the README from the committed results.

python experiments/leaderboard/findings.py

In those pages, the comment `<!-- table: NAME -->` stands above each table that is written here.
"""

import re

import figures
import tables
from cells import ROOT, committed_results

PAGES = (ROOT / "docs/findings.md", ROOT / "README.md")
_TABLE = re.compile(r"(<!-- table: (\w+) -->\n\n)(?:\|.*\n)*")


def with_tables(text, results):
    return _TABLE.sub(
        lambda found: f"{found[1]}{tables.markdown(getattr(tables, found[2])(results))}\n",
        text,
    )


if __name__ == "__main__":
    results = committed_results()
    for page in PAGES:
        text = with_tables(page.read_text(encoding="utf-8"), results)
        page.write_text(text, encoding="utf-8", newline="\n")
    for draw in (figures.leads, figures.correlations):
        draw(results.leaderboard).savefig(ROOT / f"docs/figures/{draw.__name__}.png", dpi=110)
