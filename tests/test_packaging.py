import ast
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
        "-c", script, "scan", "source/codedetect/cli.py", cwd=tmp_path, env={"PYTHONPATH": str(tmp_path / "site")}
    )
    assert "of 1 file flagged" in done.stdout


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        names += [node.module or ""] if isinstance(node, ast.ImportFrom) else []
        yield from (name.split(".")[0] for name in names)


def test_nothing_imports_a_module_that_windows_lacks():
    for path in (ROOT / "codedetect").rglob("*.py"):
        assert not {"resource", "fcntl", "pwd", "grp", "termios"} & set(imported_names(path)), path


def test_the_light_layers_import_nothing_heavy():
    heavy = {"torch", "transformers", "accelerate", "evaluate", "models", "training"}
    for folder in ("text", "data", "hub", "reports", "corpus", "scan", "rebuild"):
        for path in (ROOT / "codedetect" / folder).rglob("*.py"):
            assert not heavy & set(imported_names(path)), path
