"""Set up .venv if needed, and run the quickstart, the tests, the linters or the benchmarks in it.

    python3 dev.py quickstart|test|lint|benchmarks [ARGUMENT]...

Needs only Python 3.11 or later. RUN_PREFIX is put before the command that runs, but not before the installation, so
that a sandbox without a network can hold the one and not the other. VENV names another folder for the environment.
"""

import hashlib
import os
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = Path(os.environ.get("VENV") or ROOT / ".venv").resolve()
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")
# For each task: the extras that it needs, and its commands.
TASKS = {
    "quickstart": ("", ["sweeps run quickstart --executor ray"]),
    "test": ("[test]", ["pytest --numprocesses 2 --dist loadgroup"]),
    "lint": ("[lint]", ["ruff check", "ruff format --check", "mypy", "lint-imports"]),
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


def install(extras: str) -> None:
    wanted = hashlib.sha256(f"{ROOT}{extras}".encode() + (ROOT / "pyproject.toml").read_bytes()).hexdigest()[:16]
    if (stamp := VENV / f"installed-{wanted}").exists():
        return
    print(f"Installing into {VENV}. The first time takes a few minutes.", file=sys.stderr)
    if not any(SCRIPTS.glob("pip*")):
        run(sys.executable, "-m", "venv", VENV)
    run(SCRIPTS / "python", "-m", "pip", "install", "--quiet", "--no-compile", "--editable", f".{extras}")
    stamp.touch()


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    extras, commands = TASKS[sys.argv[1]]
    install(extras)
    for command in commands:
        program, *arguments = command.split()
        run(*shlex.split(os.environ.get("RUN_PREFIX", "")), SCRIPTS / program, *arguments, *sys.argv[2:])


if __name__ == "__main__":
    main()
