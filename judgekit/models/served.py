"""Keeping one result to one model, when the model behind a name changes.

A run uses the replies of whichever model it meets first, cached or new. At a reply from another it
stops, and notes the newer model in the cache, beside the run's first requests. The same command,
run again, finds that note, and has the newer model answer whatever only the older has answered.
So nothing is bought again before the user has been told, and other runs keep their cached replies.
"""

import logging
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from judgekit.core.errors import ProviderError, excerpt
from judgekit.models.cache import Cache
from judgekit.models.model_names import same_model

# Enough that a run which starts in a slightly different order, as on Ray, meets one of them first.
_NOTED_REQUESTS = 256
_log = logging.getLogger("judgekit")


class ModelRole(NamedTuple):
    """A model as the user named it. Its answers and its grades need not be of the same age."""

    name: str
    judges: bool


class Origin(NamedTuple):
    """Which model a reply is from, and when it came. The first release's cache kept neither."""

    model: str | None
    time: float


@dataclass
class _Seen:
    """What one run has met in one role."""

    used: dict[str, float] = field(default_factory=dict)
    """Each spelling of the model whose replies are in the result, with its latest reply's time."""
    expected: str | None = None
    """Set once the model is known to have changed. Other models' replies are then passed over."""
    first_keys: list[str] = field(default_factory=list)
    told: bool = False
    advice: str | None = None

    def fits(self, model: str) -> bool:
        return all(same_model(model, spelling) for spelling in self.used)

    def wants(self, cached: Origin) -> bool:
        if cached.model is None:  # Of unknown age, it is likely to be from before the change.
            return bool(cached.time) or self.expected is None
        if self.expected and not same_model(cached.model, self.expected):
            return False
        return self.fits(cached.model)

    def use(self, origin: Origin) -> None:
        if origin.model:
            self.used[origin.model] = max(self.used.get(origin.model, 0), origin.time)

    @property
    def model(self) -> str:
        """The spelling that says most."""
        return max(self.used, key=len)


class ServedModels:
    """One for each run. Workers on other machines reach the driver's, so its methods are async."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._seen: dict[ModelRole, _Seen] = defaultdict(_Seen)
        self._seen_in_dry_run: dict[ModelRole, _Seen] = defaultdict(_Seen)
        self._notes: dict[str, dict[str, str]] = {}

    async def choose(
        self, role: ModelRole, key: str, cached: list[Origin], dry_run: bool
    ) -> int | None:
        """Which of a request's cached replies to use. None if the model has to be asked.

        Raises ProviderError if all are from another model. A dry run counts a call instead.
        """
        seen = self._seen_in_dry_run[role] if dry_run else self._seen[role]
        if len(seen.first_keys) < _NOTED_REQUESTS:
            seen.first_keys.append(key)
        if role.name not in self._notes:
            self._notes[role.name] = self._cache.expected_models(role.name)
        noted = self._notes[role.name].get(key)
        if noted and seen.expected is None and seen.fits(noted):
            seen.expected = noted
        for place, origin in enumerate(cached):
            if seen.wants(origin):
                seen.use(origin)
                return place
        if not cached or dry_run:
            return None
        if seen.expected is None:
            raise self._changed(role, cached[0])
        if not seen.told:
            seen.told = True
            _log.warning(
                "This run is by %s, so what %s answered as %s is asked and paid for again.",
                _quoted(seen.expected),
                role.name,
                _quoted(cached[0].model) if cached[0].model else "an earlier model",
            )
        return None

    async def admit(self, role: ModelRole, new: Origin) -> None:
        """Raise ProviderError if a reply that has just come is not from the result's model."""
        seen = self._seen[role]
        if new.model is None:
            return
        if not seen.fits(new.model):
            raise self._changed(role, new)
        if seen.expected and not same_model(new.model, seen.expected):
            # It has changed again, or back, before anything was used.
            seen.expected = new.model
            self._cache.expect_model(role.name, seen.first_keys, new.model)
        seen.use(new)

    def in_use(self, *, judges: bool) -> dict[str, str]:
        """By the user's name for it, the model that has served each judge, or each other model."""
        return {
            role.name: seen.model
            for role, seen in self._seen.items()
            if role.judges == judges and seen.used
        }

    def require(self, role: ModelRole, model: str, advice: str) -> None:
        """Hold the run to the model of results that it already has. `advice` ends the error."""
        self._seen[role] = _Seen({model: 0}, expected=model, advice=advice)

    def _changed(self, role: ModelRole, other: Origin) -> ProviderError:
        seen = self._seen[role]
        assert other.model is not None
        older = next(name for name in seen.used if not same_model(name, other.model))
        newer = other.model
        if other.time < max(seen.used.values()):
            older, newer = newer, older
        self._cache.expect_model(role.name, seen.first_keys, newer)
        advice = seen.advice or (
            f"Run the same command again to have {_quoted(newer)} answer it all, at the cost of "
            "asking again what only the other has answered."
        )
        return ProviderError(
            f"The model behind {role.name} has changed from {_quoted(older)} to {_quoted(newer)}, "
            f"and one result must not mix the two. {advice} If the name is a router's, which "
            "picks a model for each request, name one model instead."
        )


def _quoted(model: str) -> str:
    """A model's name, escaped, since a server chose the text."""
    return excerpt(model, 200)
