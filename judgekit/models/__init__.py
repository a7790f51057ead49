"""The one call path (cache, limiter, retry, transport) for every language model."""

from judgekit.models.function import ChatFunction, FunctionModel
from judgekit.models.model import Chat, Model
from judgekit.models.replies import CallFailed, Reply, Token, Unreadable
from judgekit.models.runtime import Runtime
from judgekit.models.settings import Price, Settings
from judgekit.models.spec import ModelSpec

__all__ = [
    "CallFailed",
    "Chat",
    "ChatFunction",
    "FunctionModel",
    "Model",
    "ModelSpec",
    "Price",
    "Reply",
    "Runtime",
    "Settings",
    "Token",
    "Unreadable",
]
