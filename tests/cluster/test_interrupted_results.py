"""A kill or a full disk at each write of `bench`, `publish` and `report` loses nothing."""

import pytest
from harness.interrupt import FAULTS, at_every_write
from harness.results import write_history


@pytest.mark.parametrize("fault", FAULTS)
def test_report_leaves_the_old_page_or_the_new_one(runner, fault):
    write_history(runner.repo / "history", [{"gpu": {"sort": [level]}} for level in (1, 2)])
    page, command = runner.write("site/index.html", "old"), ["report", "history", "--out=site"]
    for done in at_every_write(runner, command, [page.parent], fault):
        assert done.returncode != 0 and page.read_text() == "old"
        runner.run(*command)
        assert page.read_text().rstrip().endswith("</html>")
