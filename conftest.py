"""For nbval: a lesson's cell that steps aside on this machine runs, but is not compared."""

import pytest

from tools.cell_tags import steps_aside


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        cell = getattr(item, "cell", None)
        if cell is not None and steps_aside(cell.metadata.get("tags", [])):
            item.options["check"] = False
