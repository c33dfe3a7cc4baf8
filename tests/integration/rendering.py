"""binlogd's value renderer on its own, through tests/drivers/render_values.c."""

import os
from collections.abc import Iterable

from lab import driver, run

# VALUES_EFFORT=20 multiplies the random samples, and makes the charset sweeps complete.
EFFORT = int(os.environ.get("VALUES_EFFORT", "1"))
SEED = int(os.environ.get("VALUES_SEED", "1"))


def render(value_type: str | int, values: Iterable[bytes]) -> list[tuple[str, str]]:
    """The outcome and the JSON text of each stored value."""
    lines = "".join(f"{value_type} {value.hex()}\n" for value in values)
    output = run(program=driver("render_values"), stdin=lines.encode()).text
    return [line.partition(" ")[::2] for line in output.split("\n")[:-1]]
