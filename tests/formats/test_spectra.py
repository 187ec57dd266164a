import json
from pathlib import Path

import numpy as np
import pytest

from smc_stream.errors import InputError
from smc_stream.formats import read_spectra
from tests.formats.helpers import NOON, micros, read, spectra, times, write_workbook

SAMPLES = Path(__file__).parent / "samples"
TABLE = [["group", "moisture_grav_pct", 400, 500], ["b", 12.5, 0.1, 0.2], ["a", -9999, None, 0.4]]


def as_text(separator):
    return "\n".join(separator.join("" if cell is None else str(cell) for cell in row) for row in TABLE)


@pytest.mark.parametrize("kind", ["csv", "tsv", "xlsx", "jsonl", "json"])
def test_every_type_of_file_gives_the_same_table(save, tmp_path, kind):
    records = [
        {"group": g, "moisture_grav_pct": m, "reflectance": r, "wavelengths_nm": [400, 500]}
        for g, m, *r in TABLE[1:]
    ]
    texts = {
        "csv": as_text(","),
        "tsv": as_text("\t"),
        "json": json.dumps(records),
        "jsonl": "\n".join(map(json.dumps, records)),
    }
    path = (
        write_workbook(tmp_path / "a.xlsx", Sheet=TABLE) if kind == "xlsx" else save(texts[kind], f"a.{kind}")
    )
    table = read_spectra(path)
    np.testing.assert_allclose(table.reflectance, [[0.1, 0.2], [np.nan, 0.4]], rtol=1e-6)
    np.testing.assert_array_equal(table.labels, [12.5, np.nan])
    assert (table.wavelengths_nm.tolist(), table.group.tolist()) == ([400, 500], ["b", "a"])
    assert (table.basis, table.time, table.device, table.problems) == ("gravimetric", None, None, {})


def test_rows_keep_their_place_even_if_unreadable(save):
    table = read_spectra(save("400,500\n0.1,0.2\n0.1\n\n30,40\n0.3,0.4\n0.5,0.6\n"))
    np.testing.assert_array_equal(table.reflectance[:, 0], [0.1, np.nan, np.nan, 0.3, 0.5])
    assert [(row, reason[:6]) for row, reason in table.problems.items()] == [(1, "line 3"), (2, "line 5")]
    assert table.basis is None


def test_times_need_no_zone(save):
    path = save("time,moisture_pct,400,500\n2026-05-01 14:00,20,0.1,0.2\n")
    assert read_spectra(path).time.tolist() == [micros("2026-05-01T14:00Z")]
    assert read_spectra(path, time_zone="Europe/Berlin").time.tolist() == [micros(NOON)]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("400,500\n10,20\n", "percent"),
        (f"time,moisture_pct\n{NOON},20\n", "no spectra"),
        ("soil_moisture,400,500\n0.2,0.1,0.1\n", "unit"),
    ],
)
def test_refusals(save, text, reason):
    with pytest.raises(InputError, match=reason):
        read_spectra(save(text))


@pytest.mark.parametrize(
    "respell", [str, lambda text: "Plot 4\n\n" + text.replace(".", ",").replace("\t", ";")]
)
def test_asd_viewspec(save, respell):
    path = save(respell((SAMPLES / "viewspec.txt").read_text()), "a.txt")
    assert read_spectra(path).reflectance.tolist() == [[0.061, 0.062, 0.063], [0.11, 0.12, 0.13]]
    with pytest.raises(InputError, match="no times"):
        read(path, zone="UTC")


@pytest.mark.parametrize(("name", "axis"), [("plot.sed", [400, 401, 402]), ("plot.sig", [990, 1000, 1005])])
def test_one_scan_in_percent_with_the_targets_time(name, axis):
    batch = read(SAMPLES / name, zone="UTC", farm="devices.SN = {}\ndevices.psr.files = 'plot.*'")
    assert (spectra(batch), times(batch), batch.device[0]) == ([[0.2, 0.21, 0.22]], [NOON], "psr")
    assert read_spectra(SAMPLES / name).wavelengths_nm.tolist() == axis
    with pytest.raises(InputError, match="--time-zone"):
        read(SAMPLES / name)


@pytest.mark.parametrize(
    ("name", "shape", "first"),
    [
        ("formats/asd_viewspec.txt", (6, 2151), 0.0612448),
        ("formats/spectral_evolution.sed", (1, 2151), 0.233105),
        ("formats/svc.sig", (1, 1007), 0.0856),
        ("spectra/karly.csv", (679, 125), 0.0821307),
        ("spectra/other_lab.csv.gz", (405, 2151), 0.052),
    ],
)
def test_real_spectra(data_dir, name, shape, first):
    table = read_spectra(data_dir / name)
    assert (table.reflectance.shape, table.reflectance[0, 0]) == (shape, pytest.approx(first, abs=1e-7))
    assert (np.diff(table.wavelengths_nm) > 0).all()


def test_a_real_scan_without_reflectance_is_refused(data_dir):
    with pytest.raises(InputError, match=r"no reflectance column.*DIRECT_ENERGY"):
        read_spectra(data_dir / "formats/spectral_evolution_no_reflectance.sed")
