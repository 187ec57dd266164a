import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from deploy.local.process import get
from smc_stream.times import now
from tests.embedded_host import post, reading, serving

ROOT = Path(__file__).parents[2]


def test_the_wheel_runs_outside_the_checkout_with_all_of_its_files(tmp_path, monkeypatch):
    # Built from just what the image's build is given.
    (source := tmp_path / "source").mkdir()
    for line in (ROOT / ".dockerignore").read_text().splitlines():
        if line.startswith("!"):
            (shutil.copytree if (ROOT / line[1:]).is_dir() else shutil.copy)(
                ROOT / line[1:], source / line[1:]
            )
    monkeypatch.chdir(tmp_path)
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "build", "--wheel", "--out-dir", "dist", source], check=True)
    shutil.rmtree(source)
    subprocess.run([*uv, "venv", "--python", sys.executable, "venv"], check=True)
    subprocess.run(
        [*uv, "pip", "install", "--python", "venv", "--no-deps", *Path("dist").glob("*.whl")], check=True
    )

    # The libraries are borrowed. A folder named in this way brings no .pth files, and so not the checkout.
    [installed] = tmp_path.glob("venv/lib/*/site-packages")
    (installed / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    package = [path for path in (ROOT / "smc_stream").rglob("*.*") if "__pycache__" not in path.parts]
    assert [path for path in package if not (installed / path.relative_to(ROOT)).exists()] == []

    with serving(tmp_path, program=[tmp_path / "venv/bin/smc-stream"]) as server:
        assert post(server.url, reading(now())).json()["records"] == 1
        assert b"static/" in get(server.url)
        assert b"probe" in get(f"{server.url}/page/farm")
