"""report.html."""

from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from program import eig, hermitian, report


class Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(Path("out/report.html").read_text())

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)

    def numbers(self, tag, attribute):
        return np.array([float(attributes[attribute]) for name, attributes in self.elements if name == tag])


def test_charts_show_the_spectrum_and_tables_the_stages():
    a = hermitian(200)
    eig(a, "--method", "direct")
    page, exact = Page(), np.linalg.eigvalsh(a)
    heights = page.numbers("circle", "cy")
    assert np.allclose((heights[0] - heights) / np.ptp(heights), (exact - exact[0]) / np.ptp(exact), atol=1e-3)
    bars = page.numbers("rect", "height")
    counts = np.histogram(exact, len(bars))[0]
    assert np.allclose(bars / bars.max(), counts / counts.max(), atol=1e-3)
    assert set(report()["seconds"]["stages"]) <= set(page.texts)


@pytest.mark.parametrize("diagonal", [[0], [5, 5, 5], [-1e308, 1e308], [1, 1 + 1e-15], [1e-310, 2e-310]], ids=str)
def test_any_spectrum_stays_inside_the_chart(diagonal):
    eig(np.diag(np.array(diagonal, float)))
    heights = Page().numbers("circle", "cy")
    assert len(heights) == len(diagonal)
    assert np.all((heights > 0) & (heights < 280))


def test_page_needs_no_other_file_and_a_name_stays_text():
    name = "<script src=x>&amp;.npy"
    np.save(name, hermitian(5))
    eig(name)
    page = Page()
    assert any(name in text for text in page.texts)
    assert not [tag for tag, attributes in page.elements if tag == "script" or {"src", "href"} & set(attributes)]
