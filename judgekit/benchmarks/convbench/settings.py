"""The four ways of putting a conversation to the model."""

from typing import NamedTuple


class Setting(NamedTuple):
    name: str
    title: str
    supplied: int = 0
    """How many turns, from the first, have the reference in place of the model's answer."""
    baseline: str | None = None
    """The setting that its gains are measured from."""
    folder: str | None = None
    """Where upstream stores its answers."""
    remembers: bool = True

    @property
    def suffix(self) -> str:
        return "" if self.name == "normal" else f"_{self.name.replace('-', '_')}"

    def item(self, conversation: object) -> str:
        return str(conversation) if self.name == "normal" else f"{conversation}/{self.name}"


SETTINGS = {
    setting.name: setting
    for setting in (
        Setting("normal", "Normal", folder="0"),
        Setting("perfect-perception", "Perfect perception", 1, "normal", "1"),
        Setting(
            "perfect-reasoning", "Perfect perception and reasoning", 2, "perfect-perception", "2"
        ),
        Setting("single-turn", "Single turn", baseline="normal", remembers=False),
    )
}


def setting_of(item: str) -> Setting:
    return SETTINGS[item.partition("/")[2] or "normal"]
