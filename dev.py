"""Set up .venv if needed, and run the quickstart, the tests, the linters, the manual's build or the benchmarks.

    python3 dev.py quickstart|test|slow|lowest|lint|docs|benchmarks [ARGUMENT]...

Needs only Python 3.11 or later, and installs several times faster if uv is on PATH. `slow` runs the long tests that
`test` leaves out. `lowest` runs both in .venv-lowest, on the lowest version of each package that pyproject.toml allows.

RUN_PREFIX is put before the command that runs, but not before the installation, so that a sandbox without a network
can hold the one and not the other. VENV names another folder for the environment.
"""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parent
IS_LOWEST = sys.argv[1:2] == ["lowest"]
VENV = Path(os.environ.get("VENV") or ROOT / (".venv-lowest" if IS_LOWEST else ".venv")).resolve()
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTEST = "pytest --numprocesses 2 --dist loadgroup"
# For each task: the extras that it needs, and its commands.
TASKS = {
    "quickstart": ("", ["sweeps run quickstart --executor ray"]),
    "test": ("[test]", [f"{PYTEST} -m 'not slow'"]),
    "slow": ("[test]", [f"{PYTEST} -m slow"]),
    "lowest": ("", [PYTEST]),
    "lint": ("[lint]", ["ruff check", "ruff format --check", "mypy", "lint-imports"]),
    "docs": ("[docs]", ["python -m docs.write_reference", "sphinx-build --fail-on-warning --fresh-env -q docs site"]),
    "benchmarks": ("[benchmarks]", ["python -m benchmarks"]),
}


def run(*command: str | Path) -> None:
    # Ray starts many interpreters, and each would compile its imports anew if none could keep its bytecode.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with subprocess.Popen(command, cwd=ROOT, env=environment) as process:
        while process.returncode is None:
            with suppress(KeyboardInterrupt):  # the command got it too, and may need a moment to save its work
                process.wait()
    if process.returncode:
        sys.exit(process.returncode)


def lowest_versions() -> list[str]:
    """With the test tools, but for River, which needs a newer NumPy than we do."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    tools = [each for each in project["optional-dependencies"]["test"] if not each.startswith("river")]
    return [re.sub(r">=([\d.]+).*", r"==\1", each) for each in project["dependencies"]] + tools


def install(extras: str) -> None:
    wanted = f"{ROOT}{extras}{IS_LOWEST}".encode() + (ROOT / "pyproject.toml").read_bytes()
    if (stamp := VENV / f"installed-{hashlib.sha256(wanted).hexdigest()[:16]}").exists():
        return
    uv, python = shutil.which("uv"), SCRIPTS / "python"
    print(f"Installing into {VENV}" + (" with uv." if uv else ". This takes a few minutes."), file=sys.stderr)
    if not any(SCRIPTS.glob("pip*")):
        run(sys.executable, "-m", "venv", VENV)
    installer = (uv, "pip", "install", "--python", python) if uv else (python, "-m", "pip", "install", "--no-compile")
    run(*installer, "--quiet", "--editable", f".{extras}", *(lowest_versions() if IS_LOWEST else ()))
    stamp.touch()


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    extras, commands = TASKS[sys.argv[1]]
    install(extras)
    for command in commands:
        program, *arguments = shlex.split(command)
        run(*shlex.split(os.environ.get("RUN_PREFIX", "")), SCRIPTS / program, *arguments, *sys.argv[2:])


if __name__ == "__main__":
    main()
