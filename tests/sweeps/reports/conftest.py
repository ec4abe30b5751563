import pytest

from sweeps.analysis import style
from sweeps.analysis.summary import Analysis, Column, Plot, Table
from tests.sweeps.reports.folders import AWKWARD


@pytest.fixture
def awkward_table():
    return Table(
        name="scores",
        title="Scores of <b> & $x_1$",
        caption="50% of [red]",
        columns=[Column(title="=class"), Column(title="[bold]", style="percent"), Column(title="n", style="integer")],
        rows=[[label, -0.0125 * position, 1000 + position] for position, label in enumerate(AWKWARD)],
        in_terminal=True,
    )


@pytest.fixture
def awkward_analysis(awkward_table):
    def draw():
        figure, (axes,) = style.panels(size=(4, 2))
        labels = [label for label in AWKWARD if label != "猫"]  # a letter that no font has takes a second to embed
        axes.set_yticks(range(len(labels)), labels)
        return figure

    answers = {"<b>Which?": "<script>document.title = 'run'</script> is [red]best[/red] :smile:"}
    plots = [Plot("labels", '"><img src=x>', "<i>caption</i>", draw)]
    sections = {"<b>Which?": Analysis(["<i>Second."])}
    return Analysis([*answers.values(), "<i>Second."], [awkward_table], plots, [], answers, ["<b>Beware."], sections)
