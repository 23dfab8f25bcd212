"""Fails if modules of a crate import each other in a cycle.

    .ci/module_cycles.py crates/tagloom crates/tagloom-lab

Rust allows such cycles, so nothing else would notice one. Each path is followed through re-exports to the
module that defines its item. The modules within one folder must then have an order in which each uses only
earlier ones. A folder's own mod.rs counts as one of them, for what it defines. Tests may import anything.
"""

from __future__ import annotations

import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

#: The names that lead from a crate's root to a module or an item.
ItemPath = tuple[str, ...]

USE = re.compile(r"^[ \t]*(pub(?:\(\w+\))? )?use ([^;]+);", re.MULTILINE)
INLINE_PATH = re.compile(r"(?<![\w:])\w+(?:::\w+)+")
COMMENT_OR_STRING = re.compile(r'//.*|"(?:[^"\\\n]|\\.)*"')


def read_modules(crate: Path) -> dict[ItemPath, str]:
    """The code of each module, without its comments, strings and tests."""
    modules = {}
    for file in (crate / "src").rglob("*.rs"):
        names = file.relative_to(crate / "src").with_suffix("").parts
        if names[-1] != "tests":
            code = re.split(r"#\[cfg\(test\)\]\s*mod \w+ \{", file.read_text())[0]
            modules[names[:-1] if names[-1] in ("mod", "lib") else names] = COMMENT_OR_STRING.sub("", code)
    return modules


def expand(tree: str) -> Iterator[ItemPath]:
    """The paths of a use tree such as `a::{b, c::{d, e}}`."""
    while group := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        paths = (group[1] + leaf.strip() for leaf in group[2].split(",") if leaf.strip())
        tree = tree[: group.start()] + ",".join(paths) + tree[group.end() :]
    for path in tree.split(","):
        yield tuple(name for name in path.split()[0].split("::") if name != "self")


class Crate:
    def __init__(self, folder: Path) -> None:
        self.modules = read_modules(folder)
        self.imports = {
            module: {path[-1]: path for use in USE.finditer(code) for path in expand(use[2])}
            for module, code in self.modules.items()
        }

    def definition(self, module: ItemPath, path: ItemPath) -> ItemPath | None:
        """The module that defines what `path` names within `module`; None if that is in another crate."""
        for position, name in enumerate(path):
            if name == "crate":
                module = ()
            elif name == "super":
                module = module[:-1]
            elif (*module, name) in self.modules:
                module = (*module, name)
            elif len(imported := self.imports[module].get(name, ())) > 1 and imported[0] != name:
                return self.definition(module, imported + path[position + 1 :])
            else:
                return module if position > 0 else None
        return module

    def uses(self, module: ItemPath) -> set[ItemPath]:
        code = self.modules[module]
        body = USE.sub("", code)
        paths = [tuple(path.split("::")) for path in INLINE_PATH.findall(body)]
        for use in USE.finditer(code):
            # To re-export an item is not yet to use it.
            paths += [
                path for path in expand(use[2]) if not use[1] or re.search(rf"(?<!mod )\b{path[-1]}\b", body)
            ]
        definitions = (self.definition(module, path) for path in paths)
        return {found for found in definitions if found is not None and found != module}

    def cycle(self) -> list[str]:
        graph: dict[str, set[str]] = defaultdict(set)
        for user in self.modules:
            for used in self.uses(user):
                # Both are cut to the level of the folder that holds them both.
                shared = next((i for i, (a, b) in enumerate(zip(user, used, strict=False)) if a != b), None)
                depth = 1 + (min(len(user), len(used)) if shared is None else shared)
                graph["::".join(user[:depth]) or "lib"].add("::".join(used[:depth]) or "lib")
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            return list(reversed(error.args[1]))
        return []


def main() -> None:
    cycles = {folder: Crate(Path(folder)).cycle() for folder in sys.argv[1:]}
    found = [f"{folder}: {' uses '.join(cycle)}" for folder, cycle in cycles.items() if cycle]
    sys.exit("\n".join(found) or None)


if __name__ == "__main__":
    main()
