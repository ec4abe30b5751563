"""The manual's pages, followed as their reader would."""

import io
import re
import shlex
from contextlib import redirect_stdout
from pathlib import Path

from tests.sweeps.running import command

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# These change no number, and other tests cover Ray, MLflow and the report.
QUICKLY = ["--executor=serial", "--no-tracking", "--no-report"]


def text_of(page):
    return (ROOT / "docs" / page).read_text("utf-8")


def blocks(page):
    """The language and the text of each block of code."""
    return re.findall(r"^```(\w+)\n(.*?)^```", text_of(page), re.DOTALL | re.MULTILINE)


def file_name(block):
    """The name under which the reader is to save it, if its first line gives one."""
    found = re.match(r"# (\w+\.(?:py|toml))\n", block)
    return found and found[1]


def save_files(page):
    for _, block in blocks(page):
        if file_name(block):
            Path(file_name(block)).write_text(block, "utf-8")


def follow(page):
    """Yields each output that the page shows, with what the command or code above it really prints."""
    save_files(page)
    printed = None
    for language, block in blocks(page):
        if language == "sh":
            for line in block.splitlines():
                printed = _run_line(shlex.split(line, comments=True))
        elif language == "python" and not file_name(block):
            printed = _run_python(block)
        elif language == "text" and printed is not None:
            yield block, printed
            printed = None


def _run_line(words):
    program, *arguments = words
    if program == "python":
        return _run_python(arguments[1] if arguments[0] == "-c" else Path(arguments[0]).read_text("utf-8"))
    if program != "sweeps":  # installing has tests of its own
        return None
    done = command(*arguments, *(QUICKLY if arguments[0] == "run" else []))
    assert done.exit_code == 0, done.output
    return done.stdout


def _run_python(code):
    with redirect_stdout(io.StringIO()) as output:
        exec(code, {})
    return output.getvalue()
