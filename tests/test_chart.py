"""The chart in docs/performance.md."""

from bench import chart


def test_the_chart_shows_the_figures_of_the_page():
    page = chart.PAGE.read_text()
    assert "json_clickhouse" in chart.ratios(page)
    assert chart.PICTURE.read_text() == chart.draw(page), "run ./dev chart"
