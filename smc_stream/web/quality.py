"""Model quality: forecasts against "no change", and spectral estimates against their labels."""

import math
from collections import defaultdict

from smc_stream.times import DAY
from smc_stream.web.store import Row, Store

_SPECTRA = 100_000  # the newest this many are scored, shared between the fields
_SCATTER_POINTS = 600


def quality(store: Store, search: str, limit: int) -> Row:
    """Totals cover every field found, and the fields that do worst are listed first."""
    forecast, estimated = (
        [name for name in store.fields(kind) if search.casefold() in name.casefold()]
        for kind in ("skill", "estimates")
    )
    skill = {name: _skill(store, name) for name in forecast}
    horizons = defaultdict(list)
    for rows in skill.values():
        for row in rows:
            horizons[row["horizon_h"]].append(row)
    labelled = {name: _labelled(store, name, _SPECTRA // len(estimated)) for name in estimated}
    pairs = [row for rows in labelled.values() for row in rows]
    forecasts = [{"name": name, **_pool(rows)} for name, rows in skill.items() if rows]
    estimates = [{"name": name, **_score(rows)} for name, rows in labelled.items() if rows]
    return {
        "newest": max(store.fields().values(), default=None),
        "found": max(len(forecasts), len(estimates)),
        "horizons": [{"horizon_h": horizon_h, **_pool(rows)} for horizon_h, rows in sorted(horizons.items())],
        "forecasts": sorted(forecasts, key=lambda row: row["skill"] or 0)[:limit],
        "estimates": sorted(estimates, key=lambda row: -row["rmse_pct"])[:limit],
        "pairs": pairs[:: len(pairs) // _SCATTER_POINTS + 1],
    }


def _skill(store: Store, name: str) -> list[Row]:
    rows = store.latest("skill", name, by="device, depth_cm, horizon_h", within=DAY)
    return [row for row in rows if row["scored"] and row["mae_pct"] is not None]


def _pool(rows: list[Row]) -> Row:
    """Errors are pooled before their ratio is taken: a probe that never changes has no skill of its own."""
    scored = sum(row["scored"] for row in rows)
    mean = {
        name: sum((row[name] or 0) * row["scored"] for row in rows) / scored
        for name in ("mae_pct", "no_change_mae_pct", "coverage")
    }
    skill = 1 - mean["mae_pct"] / mean["no_change_mae_pct"] if mean["no_change_mae_pct"] else None
    return {**mean, "skill": skill, "scored": scored}


def _labelled(store: Store, name: str, spectra: int) -> list[Row]:
    return store.rows(
        """SELECT pct, label_pct, label_pct BETWEEN low_pct AND high_pct AS covered
           FROM (SELECT coalesce(moisture_pct, moisture_grav_pct) AS pct, label_pct, low_pct, high_pct
                 FROM estimates WHERE field = ? ORDER BY time DESC LIMIT ?)
           WHERE pct NOT NULL AND label_pct NOT NULL""",
        *(name, spectra),
    )


def _score(rows: list[Row]) -> Row:
    errors = [row["pct"] - row["label_pct"] for row in rows]
    return {
        "scored": len(rows),
        "rmse_pct": math.hypot(*errors) / math.sqrt(len(rows)),
        "bias_pct": sum(errors) / len(rows),
        "coverage": sum(row["covered"] or 0 for row in rows) / len(rows),
    }
