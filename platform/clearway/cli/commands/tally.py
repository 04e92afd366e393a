from typing import Annotated

from typer import Argument

from clearway.cli.output import JsonFlag, emit, text_table
from clearway.evaluation.metrics import show_estimate


def command(
    study: Annotated[str, Argument(help="The folder that `evaluate --ranking` wrote.")],
    answers: Annotated[
        list[str] | None, Argument(help="Saved answers, or folders of them. By default, STUDY.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Count the answers to a ranking page into each model's distribution of ranks."""
    from clearway.evaluation.ranking import tally

    result = tally(study, answers or [study])
    ranks = [f"Rank {n + 1}" for n in range(len(result["rows"]))]
    rows = [
        [
            row["model"],
            f"{row['mean_rank']:.2f}",
            show_estimate(row["behind"], 2) if place else "",
            *(f"{share:.0%}" for share in row["shares"]),
        ]
        for place, row in enumerate(result["rows"])
    ]
    table = text_table(["Model", "Mean rank", "Behind the first", *ranks], rows)
    scope = f"Respondents: {result['respondents']}. Photos: {result['photos']}."
    notes = f"{scope} Rank 1 is best. Brackets hold 95% intervals over people."
    emit(result, f"{table}\n\n{result['verdict']}.\n{notes}", as_json)
