"""Options as binlogd resolves them, seen through tests/drivers/show_options.c."""

from pathlib import Path
from typing import Any

from .program import driver, run


def write_config(directory: Path, lines: str) -> Path:
    """A config file with these lines in its [binlogd] section."""
    path = directory / "binlogd.conf"
    path.touch(0o600)
    path.write_text(f"[binlogd]\n{lines}\n")
    return path


def load(*arguments: object, **keywords: Any) -> Any:
    """Each setting's value, by name."""
    return run(*arguments, program=driver("show_options"), **keywords).records[0]["values"]


def refusal(*arguments: object, **keywords: Any) -> str:
    """The message with which binlogd itself refuses these arguments."""
    process = run(*arguments, status=2, **keywords)
    assert not process.stdout
    return process.stderr
