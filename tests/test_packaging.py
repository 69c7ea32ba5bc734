import zipfile

from helpers import ROOT, build_wheel, python


def test_a_wheel_holds_every_file_and_trains_outside_the_checkout(backbone, tmp_path):
    files = [path for path in (ROOT / "codedetect").rglob("*") if path.is_file() and path.suffix != ".pyc"]
    expected = {path.relative_to(ROOT).as_posix() for path in files}
    with zipfile.ZipFile(build_wheel(tmp_path)) as wheel:
        assert expected <= set(wheel.namelist())
        wheel.extractall(tmp_path / "site")
    script = "import codedetect.cli, sys; print(codedetect.__file__); codedetect.cli.main(sys.argv[1:])"
    arguments = ["demo", "--model_name_or_path", backbone, "--max_steps", "1"]
    done = python("-c", script, *arguments, cwd=tmp_path, env={"PYTHONPATH": str(tmp_path / "site")})
    assert done.stdout.startswith(str(tmp_path / "site"))
    assert (tmp_path / "runs" / "demo" / "submission.csv").exists()
    done = python(
        "-c",
        script,
        "scan",
        "source/codedetect/cli/predict.py",
        cwd=tmp_path,
        env={"PYTHONPATH": str(tmp_path / "site")},
    )
    assert "of 1 file flagged" in done.stdout
