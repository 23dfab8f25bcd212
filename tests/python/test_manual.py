"""Runs the examples of docs/python.md. Each section's code runs after that of the first section."""

import re
from pathlib import Path

import pytest
from isolation import run_with_ray

ROOT = Path(__file__).parents[2]
SECTIONS = {
    section.partition("\n")[0]: "".join(re.findall(r"```python\n(.*?)```", section, re.DOTALL))
    for section in (ROOT / "docs/python.md").read_text("utf-8").split("\n## ")
}
FIRST, *OTHERS = (name for name, code in SECTIONS.items() if code)


@pytest.mark.filterwarnings("ignore::tagloom.TagloomWarning")
@pytest.mark.parametrize("name", OTHERS)
def test_the_examples_run(name):
    Path("examples").symlink_to(ROOT / "examples")
    code = SECTIONS[FIRST] + SECTIONS[name]
    if "import ray" in code:
        return run_with_ray("-c", code)
    if "import torch" in code:
        pytest.importorskip("torch", reason="./test.sh --all installs PyTorch")
    exec(compile(code, f"docs/python.md, {name}", "exec"), {})
