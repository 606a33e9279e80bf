"""One wire protocol each. A module is imported only when it is used: the SDKs take seconds to load."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from asyncbench.adapters.batches.api import BatchApi
    from asyncbench.adapters.clients import Connection
    from asyncbench.adapters.http import HttpAdapter

# By protocol: its module here and in batches/, its adapter, and its batch API.
_PROTOCOLS = {
    "openai-chat": ("openai", "ChatAdapter", "OpenAIBatches"),
    "openai-responses": ("openai", "ResponsesAdapter", "OpenAIBatches"),
    "anthropic": ("anthropic", "AnthropicAdapter", "AnthropicBatches"),
    "gemini": ("gemini", "GeminiAdapter", "GeminiBatches"),
    "ollama": ("ollama", "OllamaAdapter", ""),
}


def http_adapter(connection: "Connection") -> "HttpAdapter":
    module, name, _ = _PROTOCOLS[str(connection.abilities.protocol)]
    adapter: HttpAdapter = getattr(import_module(f"{__name__}.{module}"), name)(connection)
    return adapter


def batch_api(adapter: "HttpAdapter") -> "BatchApi":
    module, _, name = _PROTOCOLS[str(adapter.connection.abilities.protocol)]
    api: BatchApi = getattr(import_module(f"{__name__}.batches.{module}"), name)(adapter)
    return api
