"""What a session asks about when its task is a check, a pick or a find, and what it concludes."""

from typing import Any, Literal

from ...common.choices import TaskKind, Verdict
from ...common.masks import rle
from ...common.masks.geometry import Box
from ...common.masks.patch import MaskPatch
from ...common.values import Value


class Shown(Value):
    id: str = ""
    category: str
    image: str
    mask: MaskPatch


class Agenda(Value):
    kind: Literal["check", "pick", "find"]
    shown: list[Shown]
    view: Box  # of a find, or about the object of a pick
    categories: list[str] = []  # that a find's objects may have, likeliest first
    most_added: int = 0


class Conclusion(Value):
    verdicts: dict[str, Verdict] = {}
    choice: int | None = None
    no_object: bool = False
    remove: list[str] = []
    add: list[Shown] = []
    unfinished: bool = False

    def as_answer(self, kind: TaskKind) -> dict[str, Any]:
        """As a client would send it."""
        if kind == "check":
            return {"verdicts": self.verdicts}
        if kind == "pick":
            return {"no_object": True} if self.no_object else {"choice": self.choice}
        add = [{"category": each.category, "mask": rle.encode(each.mask)} for each in self.add]
        return {"remove": self.remove, "add": add, "unfinished": self.unfinished}
