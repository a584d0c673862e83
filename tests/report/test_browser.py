"""Pages whose every piece of user text looks like markup, read by a parser and by Chromium."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

from hillfold import DENCLUE, ClusterEnsembleClassifier, evaluate, plots
from hillfold.report import classifier_report, clustering_report, evaluation_report

MARKUP = '</title></td>"><script>parent.ran = true</script><img src=x>{{ 7 * 7 }}&amp;'
NAMES = ["$5 to $10_\\x{", "<b>&\"'</text>", "東京 é", "bell\x07\nline", MARKUP]
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    # Lets the frame page look into the reports, which run no script of their own.
    "--allow-file-access-from-files",
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
INSPECT = """<pre id="found"></pre><script>
onload = () => found.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(
  ({contentDocument: page, contentWindow: view}) => ({
    heading: page.querySelector("h1").innerText,
    cells: [...page.querySelectorAll("td, th")].map(cell => cell.textContent),
    figures: [...page.images].map(image => Math.min(image.naturalWidth, image.clientWidth)),
    styled: view.getComputedStyle(page.querySelector("main")).display == "flex",
    overflows: page.documentElement.scrollWidth > view.innerWidth,
    links: page.querySelectorAll("script, [href], [src]:not([src^='data:'])").length,
    ran: window.ran === true,
  })));
</script>"""

X, y = make_blobs(200, centers=20 * np.mgrid[:5, :1].reshape(2, -1).T, random_state=0)


@pytest.fixture(scope="module")
def result():
    return evaluate(ClusterEnsembleClassifier(2, 3), X, np.array(NAMES)[y], cv=2)


@pytest.fixture(scope="module")
def reports(result):
    table = pd.DataFrame(X, columns=[NAMES[0], MARKUP])
    model = ClusterEnsembleClassifier(2, 3).fit(table, np.array(NAMES)[y])
    options = {"title": MARKUP, "facts": {MARKUP: "not-utf8-\udcff.csv"}}
    return [
        clustering_report(DENCLUE().fit(table), table, **options),
        evaluation_report(result, **options),
        classifier_report(model, model.predict(table), **options),
    ]


def test_labels_in_figures_stay_text(reports, read):
    assert NAMES[0] in read(reports[0]).figures["Rows by cluster"]
    for title in ("Confusion matrix", "Class by cluster at level 0"):
        assert {*NAMES[:3], "bell  line"} <= set(read(reports[1]).figures[title])


@pytest.mark.filterwarnings("ignore:Glyph")
def test_labels_on_the_users_own_axes_stay_text(result, ax):
    plots.confusion(result, ax=ax).figure.draw_without_rendering()
    assert NAMES[0] in [tick.get_text() for tick in ax.get_yticklabels()]


def test_a_notebook_gets_the_page_inside_a_sandbox(reports):
    (page,) = re.findall('^<iframe sandbox [^<>]*srcdoc="([^"<>]*)"', reports[0]._repr_html_())
    assert html.unescape(page) == reports[0].to_html()


@pytest.mark.skipif(BROWSER is None, reason="chromium is not on PATH")
def test_pages_open_in_a_browser_on_a_desktop_and_a_phone(reports, tmp_path):
    frames = ""
    for number, report in enumerate(reports):
        report.save(tmp_path / f"{number}.html")
        frames += "".join(f'<iframe src="{number}.html" width="{w}"></iframe>' for w in (1280, 390))
    (tmp_path / "frames.html").write_text(frames + INSPECT)
    command = [BROWSER, *FLAGS, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    command.append((tmp_path / "frames.html").as_uri())
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()

    pages = json.loads(html.unescape(re.search('id="found">(.*?)</pre>', dom, re.DOTALL)[1]))
    assert [len(page["figures"]) for page in pages] == [2, 2, 6, 6, 2, 2]
    for page in pages:
        assert page["heading"] == MARKUP
        assert page["cells"].count(MARKUP) == 2 and NAMES[0] in page["cells"]
        assert min(page["figures"]) > 250 and page["styled"]
        assert not (page["overflows"] or page["links"] or page["ran"])
