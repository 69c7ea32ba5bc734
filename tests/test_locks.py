"""Two jobs never write to one place."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pyarrow as pa
import pytest
from helpers import flags
from repos import Repo, terse, write

from codedetect.cli import main
from codedetect.data.cache import cached_dataset
from codedetect.errors import InputError
from codedetect.reports import command as tables
from codedetect.scan.corpus.repositories import locate
from codedetect.scan.rebuild import command as rebuild
from codedetect.utils.locks import claim_file, claim_folder, take_turn

HOLD = """
import sys, time
from pathlib import Path
from codedetect.utils.locks import claim_folder
with claim_folder(Path(sys.argv[1])):
    print(flush=True)
    time.sleep(100)
"""


def test_a_second_job_for_a_folder_is_refused_until_the_first_is_killed(backbone, data, tmp_path):
    train = ["train", *flags(backbone, data, tmp_path, "--max_steps 1")]
    with subprocess.Popen([sys.executable, "-c", HOLD, tmp_path], stdout=subprocess.PIPE) as first:
        assert first.stdout.readline()
        try:
            for command in (train, [*train, "--overwrite_output_dir"], ["demo", "--output_dir", str(tmp_path)]):
                with pytest.raises(SystemExit, match="another job is writing to"):
                    main(command)
            for script in (tables, rebuild):
                with pytest.raises(InputError, match="another job is writing to"):
                    script.main(["--output_dir", str(tmp_path)])
        finally:
            first.kill()
    main(train)
    assert (tmp_path / "results.json").exists() and not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("predict rows.csv --model bundled", "o.csv"),
        ("scan", "o.json"),
        ("calibrate .", "o.json"),
        ("corpus r", "o.parquet"),
    ],
)
def test_a_second_job_for_a_file_is_refused_under_any_name(tmp_path, monkeypatch, command, name):
    monkeypatch.chdir(write(tmp_path, {"rows.csv": "code\nx\n"}))
    Repo(tmp_path / "r")
    (tmp_path / f"link-{name}").symlink_to(name)
    with claim_file(tmp_path / name), pytest.raises(SystemExit, match="another job is writing to"):
        main([*command.split(), "-o", f"link-{name}"])


def test_a_claim_that_writes_nothing_leaves_nothing(tmp_path):
    with claim_folder(tmp_path / "a" / "b"), claim_file(tmp_path / "c" / "d.csv"):
        pass
    assert not list(tmp_path.iterdir())


def test_jobs_that_share_a_cache_entry_make_it_once(tmp_path):
    def tables():
        made.append(1)
        Event().wait(0.3)
        yield pa.table({"x": [1, 2]})

    made = []
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda _: cached_dataset(tmp_path / "a.arrow", tables)["x"][:], range(3)))
    assert (made, found) == ([1], [[1, 2]] * 3)


def test_a_job_waits_for_a_mirror_that_another_is_using(tmp_path):
    (repo := Repo(tmp_path / "acme" / "tool")).commit("2019-01-01", {"a.py": terse(1)})
    mirror = locate(repo.folder.as_uri())
    with ThreadPoolExecutor(1) as pool:
        with take_turn(mirror.folder):
            second = pool.submit(mirror.read, lambda folder: (folder / "HEAD").exists())
            Event().wait(0.5)
            assert not mirror.folder.exists()
        assert second.result()
