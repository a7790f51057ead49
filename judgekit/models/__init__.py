"""The one call path for every language model: `model`, then `endpoint`, then a transport."""

from judgekit.models.faults import known_secrets, redact
from judgekit.models.listing import RECOMMENDED
from judgekit.models.model import Chat, Model
from judgekit.models.model_names import same_model
from judgekit.models.replies import CallFailed, Reply, Token, Unreadable
from judgekit.models.requests import Schema
from judgekit.models.runtime import Runtime, gather_all
from judgekit.models.spec import ModelSpec
from judgekit.models.user_code import (
    ChatFunction,
    FunctionModel,
    call_user_code,
    describe_error,
    function_name,
    is_import_path,
    is_own_code,
    load_object,
    source_digest,
)

__all__ = [
    "RECOMMENDED",
    "CallFailed",
    "Chat",
    "ChatFunction",
    "FunctionModel",
    "Model",
    "ModelSpec",
    "Reply",
    "Runtime",
    "Schema",
    "Token",
    "Unreadable",
    "call_user_code",
    "describe_error",
    "function_name",
    "gather_all",
    "is_import_path",
    "is_own_code",
    "known_secrets",
    "load_object",
    "redact",
    "same_model",
    "source_digest",
]
