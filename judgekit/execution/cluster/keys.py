"""Which variables Ray's workers are sent. No key crosses a network unencrypted."""

import ipaddress
import os
import socket
from collections.abc import Sequence

from judgekit.core.errors import UsageError
from judgekit.models import ModelSpec, known_secrets
from judgekit.models.spec import ENDPOINT_KEY_VARIABLE
from judgekit.models.transport_litellm import provider_of, signs_in_to_cloud
from judgekit.models.variables import holds_secret, provider_variables, url_holds_secret


class WorkerKeys:
    """What workers need to reach a run's models. It travels in memory: Ray logs its settings."""

    def __init__(self, specs: Sequence[ModelSpec]) -> None:
        self.variables: dict[str, str] = {}
        self._secrets: set[str] = set()
        """As a message names them."""
        for spec in specs:
            self._add(spec)

    def _add(self, spec: ModelSpec) -> None:
        chosen = spec.api_key_env or (ENDPOINT_KEY_VARIABLE if spec.api_base else None)
        if chosen and os.environ.get(chosen):
            self.variables[chosen] = os.environ[chosen]
            self._secrets.add(chosen)
        if spec.headers:
            self._secrets.add("the value of --header")
        if spec.api_base and url_holds_secret(spec.api_base):
            self._secrets.add(f"the query in the URL of {spec.name}")
        if spec.api_base and not signs_in_to_cloud(spec):
            return
        for name, value in provider_variables(provider_of(spec)).items():
            if not holds_secret(name, value):
                self.variables[name] = value
            elif name in spec.endpoint_variables() or chosen not in self.variables:
                self.variables[name] = value
                self._secrets.add(name)

    def look_in(self, pickled_job: bytes) -> None:
        """Note any key in the job, since the user's own code is sent with its global variables."""
        if any(os.fsencode(secret) in pickled_job for secret in known_secrets()):
            self._secrets.add("a key that your own code holds")

    def check_route(self, host: str) -> None:
        """Raise UsageError if a secret would reach this host unencrypted."""
        encrypted = os.environ.get("RAY_USE_TLS", "").lower() in ("1", "true")
        if self._secrets and not encrypted and not _is_this_machine(host):
            raise UsageError(
                f"Ray at {host} is on another machine, and its traffic is not encrypted, so "
                f"judgekit will not send it {', '.join(sorted(self._secrets))}. Turn on Ray's TLS "
                "(RAY_USE_TLS=1, here and on every node), or set the keys on the nodes and unset "
                "them here."
            )


def _is_this_machine(host: str) -> bool:
    """Whether the host is this machine. Nothing is looked up, so an unknown name is another's."""
    if host.lower() in ("localhost", socket.gethostname().lower()):
        return True
    try:
        address = ipaddress.ip_address(host)
        family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
        with socket.socket(family) as unconnected:
            unconnected.bind((host, 0))  # Only this machine's own addresses can be bound.
    except (ValueError, OSError):
        return False
    return True
