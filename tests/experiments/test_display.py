import pandas as pd
from matplotlib.figure import Figure

from shallowbook.experiments import plot_runs, show_table


def test_runs_are_drawn_as_medians_with_quartiles_and_distinct_markers():
    runs = pd.DataFrame({"n": [10] * 5, "risk": [1, 2, 3, 4, 100]})
    ax = Figure().subplots()
    plot_runs(ax, runs, "n", "risk")
    plot_runs(ax, runs, "n", "risk")
    (points, _, (bars,)), (other_points, *_) = ax.containers
    assert points.get_xydata().tolist() == [[10, 3]]
    assert bars.get_segments()[0].tolist() == [[10, 2], [10, 4]]
    assert points.get_marker() != other_points.get_marker()


def test_a_table_keeps_three_digits_and_its_named_index(capsys):
    frame = pd.DataFrame({"n": [8000, 5], "risk": [0.00024375, 8365.7], "kept": [True, False]})
    show_table(frame.set_index("n"))
    assert capsys.readouterr().out == "n | risk | kept\n8000 | 0.000244 | True\n5 | 8366 | False\n"
