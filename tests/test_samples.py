import gzip
import os
import subprocess

from tests.support import COMMAND, ROOT, SAMPLES


def script(name, folder):
    environment = {**os.environ, "PATH": f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}"}
    command = ["sh", ROOT / "scripts" / name, folder]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def content(path):
    """Compressors differ between machines; what they hold does not."""
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def test_the_samples_are_reproducible_and_small(tmp_path):
    assert script("samples.sh", tmp_path).returncode == 0
    assert [path.name for path in tmp_path.iterdir() if content(path) != content(SAMPLES / path.name)] == []
    assert sum(path.stat().st_size for path in SAMPLES.iterdir()) < 3_000_000


def test_the_demo_shows_every_verdict_and_writes_a_report(tmp_path):
    done = script("demo.sh", tmp_path)
    assert done.returncode == 0, done.stderr
    assert all(f"\n{verdict}  " in done.stdout for verdict in ("CERTIFY", "INCONCLUSIVE", "REJECT"))
    assert "All 5 checks certify" in (tmp_path / "report.html").read_text()
