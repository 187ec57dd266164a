"""What `evaluate` prints, and the folder that it writes."""

from html import escape
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from smc_stream.models.spectral_rbfn import SpectralRBFN
from smc_stream.training import plots
from smc_stream.training.evaluation import scores
from smc_stream.training.spectral import Examples
from smc_stream.training.splits import SHUFFLED, SPXY

_MAIN = ["protocol", "model", "role", "RMSE", "R²", "RPD", "rating", "coverage", "width", "unfamiliar"]
_CLASSES = ["protocol", "model", "accuracy", "precision", "recall", "F1", "FPR"]
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .15rem .7rem; text-align: right; border-bottom: 1px solid #ddd }
:is(th, td):nth-child(-n+2) { text-align: left }
img { max-width: 100% }
"""


def summary(predictions: pd.DataFrame) -> str:
    lines = []
    for protocol, part in scores(predictions).groupby("protocol", sort=False):
        lines.append(f"{protocol}")
        for row in part.to_dict("records"):
            name = row["model"] + ("" if row["role"] == "model" else f" ({row['role']})")
            line = f"  {name:32} RMSE {row['RMSE']:6.3f}  R² {row['R²']:6.3f}  RPD {row['RPD']:5.2f}"
            if pd.notna(row["coverage"]):
                line += f"  coverage {row['coverage']:.1%}"
            lines.append(line)
        lines.append("")
    return "\n".join([*lines, _caution(predictions)])


def write_report(folder: Path, title: str, predictions: pd.DataFrame, data: Examples | None) -> Path:
    """`data` is what feature selection is shown on. A streamed run has none."""
    table = scores(predictions)
    table.to_csv(folder / "scores.csv", index=False, float_format="%.4f")
    predictions.to_csv(folder / "predictions.csv", index=False, float_format="%.4f")

    def image(name: str, figure: Figure) -> str:
        figure.savefig(folder / f"{name}.png", dpi=110)
        return f'<p><img src="{name}.png" alt="{name.replace("-", " ")}">'

    def cells(columns: list[str]) -> str:
        return table[columns].to_html(index=False, border=0, na_rep="", float_format="{:.3f}".format)

    sections = {
        "Scores": f"<p>{escape(_caution(predictions))}" + cells(_MAIN),
        "Measured against predicted": image(
            "measured-against-predicted", plots.measured_against_predicted(predictions)
        ),
        "Each learner": image("learners", plots.learners(table)),
        "Interval coverage": image("intervals", plots.intervals(predictions, in_order=data is None)),
        "Dry or not dry": "<p>Dry is the positive class: below the median of the training labels."
        + cells(_CLASSES),
    }
    if data is not None:
        rbfn = SpectralRBFN(data.bands.centres_nm).fit(data.X, data.y)
        canonical = " and ".join(f"{r:.3f}" for r in rbfn.features_.canonical_correlations_)
        sections["Selected bands and features"] = (
            f"<p>On all rows, HCSWO keeps {len(rbfn.names_)} of {len(rbfn.features_.features_)} features; "
            "the group lasso drops any in grey. "
            f"The canonical correlations with moisture and its square are {canonical}."
        ) + image("selected-bands", plots.selection(rbfn, rbfn.features_.wavelengths_nm))
        sections["Correlation between bands"] = image(
            "correlations", plots.correlations(data.X, data.bands.centres_nm)
        )
    body = "\n".join(f"<h2>{heading}</h2>\n{content}" for heading, content in sections.items())
    head = f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>'
    head += f"<style>{_STYLE}</style>"
    (page := folder / "report.html").write_text(
        f"{head}\n<h1>{escape(title)}</h1>\n{body}\n", encoding="utf-8"
    )
    return page


def _caution(predictions: pd.DataFrame) -> str:
    names = list(predictions["protocol"].unique())
    honest = [name for name in names if name not in (SHUFFLED, SPXY)]
    text = "RMSE and width are in moisture points. Coverage is that of the 90% interval."
    if not honest:
        return (
            f"{text}\nWith no time or group column, this score may flatter: nothing tests a new day or soil."
        )
    if len(honest) < len(names):
        return f"{text}\nThe {names[0]} score flatters any model. On new data, expect the {honest[0]} score."
    return text
