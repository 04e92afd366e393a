from typing import Annotated

from typer import Argument

from clearway.cli.output import JsonFlag, emit, text_table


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
    header = ["Model", "Mean rank", *(f"Rank {n + 1}" for n in range(len(result["rows"])))]
    rows = [
        [row["model"], f"{row['mean_rank']:.2f}", *(f"{share:.0%}" for share in row["shares"])]
        for row in result["rows"]
    ]
    scope = f"Respondents: {result['respondents']}. Photos: {result['photos']}."
    emit(result, f"{text_table(header, rows)}\n\n{scope}", as_json)
