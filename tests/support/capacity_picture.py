"""Makes docs/images/capacity.png: `python -m tests.support.capacity_picture`. It needs Chromium."""

import tempfile
from pathlib import Path

from tests.support.browser import Browser
from tests.support.cluster import REPOSITORY
from tests.support.commands import moorage, saved
from tests.support.estates import estate


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, Browser() as browser:
        page = Path(scratch) / "capacity.html"
        flags = "--by", "region", "--size", "cpu=16,memory=64Gi", "--at", "2031-01-31T09:00:00Z", "-o", "html"
        page.write_bytes(moorage("capacity", "-f", saved(Path(scratch), *estate(24, 400)), *flags).stdout_bytes)
        browser.open(page, width=1200)
        height = browser.value("Math.ceil(document.querySelector('#targets .item').getBoundingClientRect().bottom)")
        browser.open(page, width=1200, height=height)
        (REPOSITORY / "docs/images/capacity.png").write_bytes(browser.screenshot())


if __name__ == "__main__":
    main()
