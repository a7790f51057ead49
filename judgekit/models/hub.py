"""Finding a pretrained model's files on disk or downloading them once, and opening them."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from judgekit.core.errors import UsageError


def hub_files(
    model: str, revision: str, files: Sequence[str], *, user: str, megabytes: int, instead: str
) -> list[Path]:
    """The files in the Hugging Face cache. If they are there, no request is made.

    For the messages, `user` says who needs the model, and `instead` what works without it.
    """
    # The library reads this as it is imported.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub as hub
    from huggingface_hub.errors import HfHubHTTPError
    from huggingface_hub.file_download import repo_folder_name
    from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

    from judgekit.models.scratch import clear_unfinished_downloads

    folder = repo_folder_name(repo_id=model, repo_type="model")
    clear_unfinished_downloads(Path(hub.constants.HF_HUB_CACHE, folder))
    cached = [hub.try_to_load_from_cache(model, name, revision=revision) for name in files]
    if all(isinstance(path, str) for path in cached):
        return [Path(str(path)) for path in cached]
    try:
        # One request with no retries, so that a machine with no network hears of it at once.
        # Any answer will do.
        with suppress(HfHubHTTPError):
            hub.get_hf_file_metadata(hub.hf_hub_url(model, files[0], revision=revision), timeout=10)
        print(f"{user} downloads its model once ({megabytes} MB): {model}", file=sys.stderr)
        retried = Retrying(
            retry=retry_if_exception(_is_busy),
            stop=stop_after_attempt(5),
            wait=wait_exponential(),
            reraise=True,
        )
        return [
            Path(retried(hub.hf_hub_download, model, name, revision=revision)) for name in files
        ]
    except Exception as error:  # The types differ between the hub's HTTP libraries.
        cause = str(error).partition("\n")[0][:200].rstrip(".") or type(error).__name__
        raise UsageError(
            f"{user} needs the model {model} ({megabytes} MB), which is not on this machine and "
            f"could not be downloaded: {cause}. Check the network and the disk, or use "
            f"{instead}, which needs no download."
        ) from error


@contextmanager
def reading_model(subject: str, file: Path) -> Iterator[None]:
    """Says which folder to delete if `file`, at the top of a download, or one beside it is bad."""
    try:
        yield
    except Exception as error:  # The libraries that read models raise a bare Exception.
        raise UsageError(
            f"{subject} cannot be read ({error}). Delete {file.parents[2]} to download it again."
        ) from error


def onnx_session(graph: Path | bytes) -> Any:
    """An ONNX session whose calls use one core each, so that rows can run side by side."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # It would keep a plan for every length of text.
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def _is_busy(error: BaseException) -> bool:
    status = getattr(getattr(error, "response", None), "status_code", 0)
    return status == 429 or status >= 500
