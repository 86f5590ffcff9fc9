"""Print pip constraints that hold each dependency at the lowest version that pyproject.toml allows."""

import re
import tomllib
from pathlib import Path

PYPROJECT = Path(__file__).parents[1] / "pyproject.toml"


def lowest_versions(project):
    """`name==version` for each requirement of users. The `dev` extra holds our own tools, which may be of any age."""
    requirements = list(project["dependencies"])
    for extra, extra_requirements in project["optional-dependencies"].items():
        if extra != "dev":
            requirements += extra_requirements
    pins = []
    for requirement in requirements:
        floor = re.match(r"([\w.-]+)(?:\[.*\])?>=([\w.]+)", requirement)
        if floor is None:
            raise ValueError(f"{requirement!r} names no lowest version. Write it as name>=version.")
        pins.append(f"{floor[1]}=={floor[2]}")
    return pins


if __name__ == "__main__":
    print("\n".join(lowest_versions(tomllib.loads(PYPROJECT.read_text(encoding="utf-8"))["project"])))
