import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from emocause.cli import common
from emocause.cli.reading import reading_options


@common.command
@click.argument("gold", type=common.PATH)
@click.argument("prediction", metavar="PRED", type=common.PATH)
@click.argument("second", metavar="[PRED2]", type=common.PATH, required=False)
@click.option("--split", help="[default: the one predicted; else test where there is one; else everything]")
@click.option("--subtask", type=click.IntRange(1, 2), help="[default: told from the prediction]")
@click.option("--json", "as_json", is_flag=True, help="Print one object, with the official key names.")
@click.option("--report", type=common.PATH, help="Also write an HTML page of gold beside PRED.")
@reading_options
def main(gold: Path, prediction: Path, second: Path | None, as_json: bool, report: Path | None, **options: Any) -> None:
    """Score predictions by the official metric. With PRED2, also test whether it differs from PRED.

    GOLD is any labelled corpus, or a features.h5.
    """
    from emocause.eval import tables
    from emocause.pipeline.outputs import check_output
    from emocause.pipeline.score_pairs import score
    from emocause.runtime.files import write_file

    common.check_suffix(report, ".html")
    if report:
        check_output(report, [gold, prediction])
    scores = score(gold, prediction, **options)
    figures, text = scores.to_dict() if as_json else {}, "" if as_json else tables.all_scores(scores)
    if second:
        other = score(gold, second, **options)
        comparisons = scores.compare(other)
        figures |= {
            "second": other.to_dict(),
            "comparison": {name: asdict(c) for name, c in comparisons.items()},
        }
        parts = [prediction, text, second, tables.all_scores(other), tables.comparison(comparisons)]
        text = "\n\n".join(map(str, parts))
    if report:
        from emocause.eval.report.score_page import score_report

        write_file(report, score_report(scores, str(gold), str(prediction)))
    click.echo(json.dumps(figures, indent=1) if as_json else text)
