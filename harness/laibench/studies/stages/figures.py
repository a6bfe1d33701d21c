"""Drawing a run's figures."""

from laibench.evaluate.results import Results


def figures(results: Results, part: slice) -> dict[str, dict[str, bytes]]:
    from laibench.evaluate.report.figures import draw_figures  # A cached report needs no seaborn.

    return draw_figures(results, part)
