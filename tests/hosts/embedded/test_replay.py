import os

from smc_stream.hosts.embedded.folder import Folder
from tests.embedded_host import differences, rows, run, write_lines

HEADER = "time,device,depth_cm,moisture_pct\n"


def test_a_file_split_over_two_calls_gives_the_same_results(farm, tmp_path):
    half = len(farm.records) // 2
    for part in (farm.records[:half], farm.records[half:]):
        run("replay", write_lines(tmp_path / "part.jsonl", part), "--config", farm.config, "--data", tmp_path)
    assert len(rows(tmp_path, "readings")) > half
    assert differences(tmp_path, farm.clean) == ([], [])


def test_a_growing_file_adds_only_its_new_rows(farm, tmp_path):
    total = len(farm.records)
    for known, size in [(0, 1500), (1500, total), (total, total)]:
        file = write_lines(tmp_path / "logger.jsonl", farm.records[:size])
        summary = run("replay", file, "--config", farm.config, "--data", tmp_path)
        assert f"{size:,} records, {known:,} duplicates, 0 rejects" in summary
    assert differences(tmp_path, farm.clean) == ([], [])


def test_the_configuration_is_remembered_when_it_is_left_out(farm, tmp_path):
    (config := tmp_path / "farm.toml").write_text(farm.config.read_text())
    run(
        "replay",
        write_lines(tmp_path / "a.jsonl", farm.records[:900]),
        "--config",
        config,
        "--data",
        tmp_path,
    )
    run("replay", farm.file, "--data", tmp_path)
    assert differences(tmp_path, farm.clean) == ([], [])
    config.unlink()
    assert "give --config" in run("replay", farm.file, "--data", tmp_path, status=1)


def test_bad_rows_are_summed_up_and_listed_once_however_often_the_file_is_read(tmp_path):
    file = tmp_path / "log.csv"
    file.write_text(f"{HEADER}2026-05-01T00:00Z,p,5,20\nnoon,p,5,21\n2026-05-01T02:00Z,p,5,22\n")
    for modified in (1_700_000_000, 1_700_000_500):
        os.utime(file, (modified, modified))
        summary = run("replay", file, "--data", tmp_path)
        assert "1 bad_time" in summary
        assert "log.csv:3" in summary
        assert "noon" in summary
    assert len(rows(tmp_path, "rejects")) == 1


def test_it_fails_when_nothing_could_be_used(tmp_path):
    file = write_lines(tmp_path / "a.jsonl", [{"time": "noon", "device": "p", "moisture_pct": 20}])
    assert "noon" in run("replay", file, "--data", tmp_path, status=1)


def test_a_second_writer_is_told_why_it_cannot_start(farm, tmp_path):
    with Folder(tmp_path):
        assert "in use by another" in run("replay", farm.file, "--data", tmp_path, status=1)
        assert rows(tmp_path, "readings") == []


def test_karly_is_taken_as_it_is(data_dir, tmp_path):
    run("replay", data_dir / "spectra" / "karly.csv", "--time-zone", "Europe/Berlin", "--data", tmp_path)
    assert len(rows(tmp_path, "estimates")) == 679
