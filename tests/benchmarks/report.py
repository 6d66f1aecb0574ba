"""`report` over 1,000 commits of 200 benchmarks, beside Python reading the same files; and opening the page."""

import json
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from harness import BINARY, wait_until
from harness.browser import drawn_charts, open_browser
from harness.results import SLOWED, measure, night, write_history

with tempfile.TemporaryDirectory() as scratch:
    folder, rng = Path(scratch), random.Random(1)
    write_history(folder, ({"gpu": measure(rng, SLOWED if n > 600 else (), shifts=night(rng))} for n in range(1000)))

    started = time.monotonic()
    for path in folder.glob("*.json"):
        json.loads(path.read_text())
    print(f"baseline, Python parsing the files: {time.monotonic() - started:.1f} s")

    command = ["/usr/bin/time", "--format=%e %M", BINARY, "report", folder]
    runs = [subprocess.run(command, check=True, capture_output=True).stderr.split()[-2:] for _ in range(3)]
    seconds, kibibytes = (statistics.median(map(float, column)) for column in zip(*runs, strict=True))
    print(f"report: {seconds:.1f} s (target 10), {kibibytes / 1024:.0f} MB (target 500)")

    openings = []
    with open_browser() as browser:
        for _ in range(3):
            browser.get("about:blank")
            started = time.monotonic()
            browser.get((folder / "index.html").as_uri())
            wait_until(lambda: drawn_charts(browser))
            openings.append(time.monotonic() - started)
    size = (folder / "index.html").stat().st_size / 1e6
    print(f"the page, {size:.1f} MB, to its first charts: {statistics.median(openings):.2f} s (target 2)")
