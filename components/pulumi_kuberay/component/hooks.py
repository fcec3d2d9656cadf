"""The hook that the engine calls before it writes the gate, the object or the rollout."""

from collections import Counter
from collections.abc import Callable
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

import pulumi
from pulumi import ResourceHookArgs

from ..faults import KubeRayError
from ..update.request import Program
from ..update.state import STASH
from . import sdk_compat
from .console import PulumiConsole
from .threads import in_thread

T = TypeVar("T")

# Hook names are stack-wide.
_names: WeakKeyDictionary[Program, Counter[str]] = WeakKeyDictionary()


class Call(Generic[T]):
    """A function that the hook of one child runs, and what came of that."""

    def __init__(self, function: Callable[[ResourceHookArgs], T] | None) -> None:
        self._function, self.has_run = function, False
        self._value: T | None = None
        self._error: Exception | None = None

    def __call__(self, args: ResourceHookArgs) -> None:
        self.has_run = True
        try:
            self._value = self._function(args) if self._function else None
        except Exception as error:
            self._error = error
            raise

    def result(self) -> T | None:
        """None if the engine has not called the hook."""
        if self._error:
            raise self._error
        return self._value


class Hooks:
    def __init__(self, program: Program, resource_name: str, console: PulumiConsole) -> None:
        names = _names.setdefault(program, Counter())
        names[resource_name] += 1
        name = resource_name if names[resource_name] == 1 else f"{resource_name} ({names[resource_name]})"
        self.hook = pulumi.ResourceHook(
            f"update of {name}", self._run, pulumi.ResourceHookOptions(on_dry_run=True)
        )
        self.binding = pulumi.ResourceHookBinding(before_create=[self.hook], before_update=[self.hook])
        self.refusal: Exception | None = None
        """Once it is set, every hook raises it."""
        self._console = console
        self._calls: dict[str, Callable[[ResourceHookArgs], None]] = {}
        self.has_run = False

    def on(self, child: str, function: Callable[[ResourceHookArgs], T] | None) -> Call[T]:
        call = self._calls[child] = Call(function)
        return call

    def raise_refusal(self) -> None:
        if self.refusal:
            raise self.refusal

    async def _run(self, args: ResourceHookArgs) -> None:
        child, self.has_run = args.name.rpartition("-")[2] if args.type == STASH else "write", True
        try:
            self.raise_refusal()
            await in_thread(self._calls[child], args)
        except Exception as error:
            is_refusal, self.refusal = self.refusal is not None or child != "rollout", error
            sdk_compat.end_quietly_on_interrupt()
            self._console.fail(error, is_refusal=is_refusal, is_untouched=child == "gate")
            raise KubeRayError("see the error of its component") from None
