import json
import shutil

import numpy as np
import pytest
from helpers import make_rows, python, read_csv, train, write_parquet
from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline

from codedetect import Detector
from codedetect.cli import main
from codedetect.detectors import checkpoint as checkpoint_detector
from codedetect.errors import InputError
from codedetect.runtime.classifiers import OwnClassifier

SNIPPETS = ["", "null", "<s><pad>", "def f():\n\tx+=1\n" * 300, *(row["code"] for row in make_rows(9, 5))]


@pytest.fixture(scope="module")
def expected(trained):
    """Log-odds, because a trained model's probabilities are all near 0 or 1."""
    odds = log_odds(Detector.from_pretrained(trained).predict_proba(SNIPPETS)[:, 1])
    assert np.ptp(odds) > 1
    return pytest.approx(odds, abs=5e-3)


def log_odds(probabilities):
    return np.log(np.array(probabilities) / (1 - np.array(probabilities)))


def machine_odds(outputs):
    return log_odds([next(entry["score"] for entry in row if entry["label"] == "machine") for row in outputs])


def snippet_file(folder, snippets=SNIPPETS):
    return str(write_parquet(folder / "in.parquet", [{"Id": f"00{n}", "code": c} for n, c in enumerate(snippets)]))


def test_the_command(trained, tmp_path, expected):
    main(["predict", snippet_file(tmp_path), "--model", str(trained), "-o", str(tmp_path / "o.csv"), "--probabilities"])
    rows = read_csv(tmp_path / "o.csv")
    assert list(rows[0]) == ["Id", "label", "p_human", "p_machine"]
    assert [row["Id"] for row in rows] == [f"00{n}" for n in range(len(SNIPPETS))]
    assert log_odds([float(row["p_machine"]) for row in rows]) == expected
    assert all(int(row["label"]) == (float(row["p_machine"]) > 0.5) for row in rows)


@pytest.mark.parametrize("header", [None, "ID,prediction", "id,label"])
def test_the_submissions_header(trained, backbone, data, tmp_path, header):
    rows = write_parquet(tmp_path / "rows.parquet", make_rows(3))
    flag = ["--submission_header", header] if header else []
    main(["predict", str(rows), "--model", str(trained), "-o", str(tmp_path / "o.csv"), *flag])
    train(backbone, data, tmp_path, f"--max_steps 1 --test_file {rows} {' '.join(flag)}")
    assert {",".join(read_csv(tmp_path / name)[0]) for name in ("o.csv", "submission.csv")} == {header or "ID,label"}


def test_neighbours_and_line_ends_change_nothing(trained, expected):
    detector = Detector.from_pretrained(trained)
    alone = [detector.predict([code.replace("\n", "\r\n")])[0] for code in SNIPPETS]
    assert log_odds([prediction.probabilities["machine"] for prediction in alone]) == expected
    assert detector.predict([]) == []
    with pytest.raises(TypeError, match="list"):
        detector.predict("one string")


def test_the_pipeline_and_the_auto_classes(trained, expected):
    detect = pipeline("text-classification", str(trained))
    assert machine_odds(detect(SNIPPETS, top_k=None)) == expected
    assert machine_odds(detect(SNIPPETS, top_k=None, batch_size=4, truncation=True)) == expected
    inputs = AutoTokenizer.from_pretrained(trained)(SNIPPETS, padding=True, return_tensors="pt")
    logits = AutoModelForSequenceClassification.from_pretrained(trained)(**inputs).logits
    assert (logits[:, 1] - logits[:, 0]).tolist() == expected


@pytest.mark.parametrize(
    ("start", "options"),
    [("import codedetect", ""), ("sys.modules['codedetect'] = None", "trust_remote_code=True")],
    ids=["codedetect imported first", "without codedetect"],
)
def test_the_pipeline_in_another_process(trained, tmp_path, expected, start, options):
    script = f"""
import json, sys
{start}
from transformers import pipeline
pipeline("text-classification", sys.argv[1], {options}).save_pretrained("again")
print(json.dumps(pipeline("text-classification", "again", {options})({SNIPPETS!r}, top_k=None, batch_size=3)))
"""
    assert machine_odds(json.loads(python("-c", script, trained, cwd=tmp_path).stdout)) == expected


def test_a_checkpoints_code_is_never_run(trained, tmp_path, expected):
    copy = shutil.copytree(trained, tmp_path / "copy")
    for path in copy.glob("*.py"):
        path.write_text("raise SystemExit('code from the checkpoint ran')")
    assert log_odds(Detector.from_pretrained(copy).predict_proba(SNIPPETS)[:, 1]) == expected


def test_what_is_not_a_readable_checkpoint(trained, backbone, tmp_path):
    copy = shutil.copytree(trained, tmp_path / "copy")
    (copy / "model.safetensors").write_bytes(b"cut short")
    future = shutil.copytree(trained, tmp_path / "future")
    (future / "config.json").write_text(
        json.dumps(json.loads((trained / "config.json").read_text()) | {"format_version": 99})
    )
    causes = {
        copy: "cannot load",
        future: "upgrade",
        backbone: "not a trained classifier",
        tmp_path / "none": "no such folder",
    }
    for folder, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            Detector.from_pretrained(folder)


@pytest.mark.parametrize("same_input", [True, False])
def test_an_interrupted_job_continues_only_on_the_same_input(trained, tmp_path, monkeypatch, same_input):
    def predict(name, snippets):
        main(["predict", snippet_file(tmp_path, snippets), "--model", str(trained), "-o", str(tmp_path / name)])

    def counted(self, snippets):
        if len(seen) >= limit:
            raise KeyboardInterrupt
        seen.extend(snippets)
        return original(self, snippets)

    seen, limit, original = [], 8, OwnClassifier.encode
    monkeypatch.setattr(checkpoint_detector, "rows_per_chunk", lambda *_: 4)
    monkeypatch.setattr(OwnClassifier, "encode", counted)
    with pytest.raises(SystemExit):
        predict("out.csv", SNIPPETS)
    assert not (tmp_path / "out.csv").exists()
    with (tmp_path / ".out.csv.partial").open("a") as file:
        file.write("008,")  # half a row

    seen, limit, snippets = [], 99, SNIPPETS if same_input else SNIPPETS[::-1]
    predict("out.csv", snippets)
    assert seen == snippets[8 * same_input :]
    predict("whole.csv", snippets)
    assert (tmp_path / "out.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    ("second", "cause"), [(" a", "1 repeated IDs, such as 'a'"), (" ", "empty IDs, the first in row 2")]
)
def test_ids_that_no_scorer_can_join_are_refused(backbone, data, tmp_path, second, cause):
    rows = write_parquet(tmp_path / "rows.parquet", [{"ID": name, "code": "x"} for name in ("a", second, "b")])
    with pytest.raises(SystemExit, match=cause):
        main(["predict", str(rows), "--model", "bundled", "-o", str(tmp_path / "o.csv")])
    with pytest.raises(InputError, match=cause):
        train(backbone, data, tmp_path / "run", f"--test_file {rows}")


def test_a_damaged_journal_starts_the_job_again_and_a_link_keeps_its_target(tmp_path):
    for name in (".out.csv.partial", ".out.csv.progress"):
        (tmp_path / name).write_text("{")
    (tmp_path / "link.csv").symlink_to("out.csv")
    main(["predict", snippet_file(tmp_path), "--model", "bundled", "-o", str(tmp_path / "link.csv")])
    assert len(read_csv(tmp_path / "out.csv")) == len(SNIPPETS)


def test_the_input_is_never_overwritten(trained, tmp_path):
    (path := tmp_path / "in.csv").write_text("code\nx\n")
    with pytest.raises(SystemExit, match="is the input file"):
        main(["predict", str(path), "--model", str(trained), "-o", str(path)])


@pytest.mark.parametrize("text", ["code,label\nx = 1,0\n", "name,mark\nA,3\n", "id,label,code\n1,0,x\n"])
def test_the_output_replaces_only_an_earlier_submission(trained, data, tmp_path, text):
    (other := tmp_path / "other.csv").write_text(text)
    with pytest.raises(SystemExit, match="not an earlier submission"):
        main(["predict", str(data / "Task_A" / "test.parquet"), "--model", str(trained), "-o", str(other)])
    assert other.read_text() == text
