"""Every Python block of the README and the docs runs."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^ *```python\b[^\n]*\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


def script_of(page):
    """The page's Python blocks, each on the lines that it has in the page."""
    script = ""
    for block in BLOCK.finditer(page):
        script += "\n" * (page.count("\n", 0, block.start(1)) - script.count("\n"))
        script += textwrap.dedent(block[1])
    return script


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SCRIPTS = {page.stem: script_of(page.read_text(encoding="utf-8")) for page in PAGES}


def test_blocks_keep_their_lines():
    page = "Text\n```python\na = 1\n```\n```text\nno\n```\n  ```python\n  b = 2\n  ```\n"
    assert script_of(page).splitlines() == ["", "", "a = 1", "", "", "", "", "", "b = 2"]


@pytest.mark.parametrize("name", [name for name, script in SCRIPTS.items() if script])
def test_page_runs(name, tmp_path):
    script = tmp_path / f"{name}_page.py"
    script.write_text(SCRIPTS[name], encoding="utf-8")
    command = [sys.executable, "-W", "error::RuntimeWarning", script]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
