"""Plain dicts and lists that draw themselves in a notebook."""

from __future__ import annotations

from typing import Any


class Sentence(dict[str, Any]):
    """A line of tagloom's JSON Lines: `tokens`, `tags`, `spans`, `labels`, `confidence` and so on."""

    def _repr_html_(self) -> str:
        from tagloom._drawing import draw

        return draw([self])


class Sentences(list[Sentence]):
    """A list of `Sentence`."""

    def _repr_html_(self) -> str:
        from tagloom._drawing import draw

        return draw(self)
