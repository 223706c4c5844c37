"""The tools that a model's table declares, and running them when the model calls one."""

import asyncio
import inspect
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gadfly.domain.errors import describe
from gadfly.domain.records import ToolCall
from gadfly.domain.settings.models import ToolSettings
from gadfly.models.functions import find_function
from gadfly.models.replies import MAX_REPLY_CHARACTERS
from gadfly.models.threads import in_background


class ToolError(Exception):
    """The user's function failed, which is no fault of the model."""


class Tools:
    """A plain function may not be thread-safe, so such calls take turns. Async ones run at once."""

    def __init__(self, declared: Mapping[str, ToolSettings], folder: Path, timeout: float) -> None:
        self.declared = declared
        self._timeout = timeout
        self._functions = {
            name: find_function(tool.function.removeprefix("python:"), folder)
            for name, tool in declared.items()
            if tool.function
        }
        self._turn = asyncio.Lock()

    async def run(self, call: ToolCall) -> str:
        """The result. A mistake of the model's is told to it, as an application would."""
        if call.name not in self.declared:
            return f"Error: there is no tool named {call.name}."
        try:
            arguments = json.loads(call.arguments.strip() or "{}")
        except (ValueError, RecursionError):
            arguments = None
        if not isinstance(arguments, dict):
            return "Error: the arguments are not a JSON object."
        if call.name not in self._functions:
            return _as_text(self.declared[call.name].result)
        try:
            inspect.signature(self._functions[call.name]).bind(**arguments)
        except TypeError as error:
            return f"Error: {error}."
        try:
            result = _as_text(await self._call(call.name, arguments))
        except (Exception, SystemExit) as error:
            raise ToolError(f"The tool '{call.name}' failed with {describe(error)}") from None
        if len(result) > MAX_REPLY_CHARACTERS:
            raise ToolError(f"The tool '{call.name}' returned more than {MAX_REPLY_CHARACTERS:,} characters.")
        return result

    async def _call(self, name: str, arguments: dict[str, Any]) -> Any:
        function = self._functions[name]
        if inspect.iscoroutinefunction(function):
            async with asyncio.timeout(self._timeout):
                return await function(**arguments)
        async with self._turn, asyncio.timeout(self._timeout):
            return await asyncio.wrap_future(in_background(lambda: function(**arguments)))


def _as_text(result: Any) -> str:
    return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)
