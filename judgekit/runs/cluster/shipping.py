"""What a worker is sent: judgekit itself, the job with the user's own code, and the keys."""

import io
import os
import site
import sys
import sysconfig
import zipfile
from pathlib import Path
from typing import Any

from judgekit.errors import UsageError
from judgekit.models import Runtime
from judgekit.models.spec import ENDPOINT_KEY_VARIABLE
from judgekit.resources import bundled

_PACKAGE = Path(__file__).parents[2]


def package_archive() -> bytes:
    """This very copy of judgekit, laid out as a wheel is, so that every worker grades alike."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for folder, name in (
            (_PACKAGE, "judgekit"),
            (bundled("prompts"), "judgekit/_data/prompts"),
        ):
            for file in folder.rglob("*"):
                inner = file.relative_to(folder)
                if file.is_file() and not {"__pycache__", "_data"}.intersection(inner.parts):
                    archive.writestr(f"{name}/{inner.as_posix()}", file.read_bytes())
    return buffer.getvalue()


def pickled_job(job: object, cloudpickle: Any) -> bytes:
    """The job, with the code of any module that is not installed, and so is the user's own."""
    installed = (
        *sysconfig.get_paths().values(),
        *site.getsitepackages(),
        site.getusersitepackages(),
    )
    roots = tuple(path for path in installed if path != sysconfig.get_path("data"))
    own = [
        module
        for name, module in list(sys.modules.items())
        if isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str)
        and name == module.__name__
        and name.partition(".")[0] != "judgekit"
        and not file.startswith(roots)
        and name not in cloudpickle.list_registry_pickle_by_value()
    ]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(job))
    except Exception as error:
        raise UsageError(
            f"The judge or model cannot be sent to Ray's workers: {error}. Have it open its "
            "connections when it is first called, or use the local executor."
        ) from error
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


def keys_in_use(runtime: Runtime) -> dict[str, str]:
    """The variables of the run's models. They travel in memory: Ray logs its own settings."""
    names: set[str] = set()
    for spec in runtime.specs:
        if spec.api_key_env or spec.api_base:
            names.add(spec.api_key_env or ENDPOINT_KEY_VARIABLE)
        else:
            from judgekit.models.transport_litellm import provider_of

            prefix = f"{provider_of(spec).partition('_')[0].upper()}_"
            names.update(name for name in os.environ if name.startswith(prefix))
    return {name: os.environ[name] for name in names if name in os.environ}
