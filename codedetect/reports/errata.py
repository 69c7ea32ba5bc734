"""Published figures that do not add up, worked out from the published figures alone."""

from .report import PUBLISHED, ReportTable, Results, Section

_UCSC = PUBLISHED["ucsc"]


def _table_4() -> list[list[str]]:
    human, machine = _UCSC["subtask_a"]["per_class"].values()
    counts = PUBLISHED["omega"]["sample"]["rows"]
    share = counts["human"] / sum(counts.values())
    accuracy = share * human["recall"] + (1 - share) * machine["recall"]
    # precision = s·r / (s·r + (1 − s)·missed), solved for the human share s
    odds = human["precision"] * (1 - machine["recall"]) / (human["recall"] * (1 - human["precision"]))
    return [
        [
            f"UCSC Table 4: test accuracy {_UCSC['subtask_a']['test']['accuracy']}",
            f"At the labelled sample's class mix, the recalls give {share:.3f} × {human['recall']:.3f} + "
            f"{1 - share:.3f} × {machine['recall']} = {accuracy:.3f}.",
        ],
        [
            f"UCSC section 5.1: human precision {human['precision']:.3f}",
            f"With those recalls, it needs human : machine = {human['precision']:.3f} × {1 - machine['recall']:.3f} / "
            f"({human['recall']:.3f} × {1 - human['precision']:.3f}) = {odds:.2f}, a set that is "
            f"{odds / (1 + odds):.0%} human. The labelled sample is {share:.0%} human.",
        ],
    ]


def _subtask_b() -> list[list[str]]:
    classes, reported = _UCSC["classes"], _UCSC["subtask_b"]
    share, count = classes["rows"]["human"] / classes["total"], len(classes["rows"])
    f1 = 2 * share / (1 + share)
    model, sizes = reported["unweighted"]["validation"], classes["rows"].values()
    rows = [
        [
            f"UCSC section 5.2: always answering human scores {reported['majority_macro_f1']}",
            f"Human F1 is 2 × {share} / {1 + share:.3f} = {f1:.3f}, and {f1:.3f} / {count} = {f1 / count:.3f}. "
            f"So the model's {model['macro_f1']} is not below it.",
        ],
        [
            f"UCSC Table 5: weighted F1 {model['weighted_f1']}",
            f"A model that nearly always answers human has {share} × {f1:.3f} = {share * f1:.3f}.",
        ],
        [
            f"UCSC Table 2: total {classes['total']:,}",
            f"{' + '.join(f'{size // 1000}' for size in sizes)} thousand = {sum(sizes):,}.",
        ],
    ]
    for name, scores in _UCSC["ablation"]["rows"].items():
        if name.startswith("unweighted-"):
            # The sum of F1s is least when every correct row is human and every error involves that class.
            accuracy = scores["accuracy"]
            rows.append(
                [
                    f"UCSC Table 6: macro F1 {scores['macro_f1']} at accuracy {accuracy}",
                    f"With {share:.1%} human rows, that accuracy forces at least 2 × {accuracy} / {1 + accuracy:.3f} / "
                    f"{count} = {2 * accuracy / (1 + accuracy) / count:.3f}.",
                ]
            )
    return rows


def errata(_: Results) -> ReportTable:
    total, batch = _UCSC["classes"]["total"], _UCSC["settings"]["multiview"]["batch_size"]
    rows = [
        *_table_4(),
        *_subtask_b(),
        [
            f"UCSC Figure 3: {_UCSC['subtask_a']['figure_3_steps']:,} steps",
            f"One epoch is {total:,} / {batch} = {total // batch:,} steps, or {total // (4 * batch):,} at the released "
            f"scripts' batch of {4 * batch}.",
        ],
        ["UCSC: a zero-cost ensemble", "Three views take three forward passes."],
        ["Omega: frozen predicts faster", "Both systems run the same whole encoder; only their small heads differ."],
    ]
    return ReportTable("Published figures that do not add up", ["Published", "Arithmetic"], rows)


SECTIONS = {"errata": Section((), errata)}
