"""Hosts the Python modules of one greenroom session.

It speaks JSON-RPC with greenroom, one message a line; `messages.rs` has the other half. Amplifier's
modules are mounted on the real coordinator of `amplifier-core`, and AgentForge's tools are built as
`agentforge-harness` builds them. Each of the two is imported only if the session needs it.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import hashlib
import importlib
import importlib.machinery
import importlib.util
import inspect
import itertools
import json
import marshal
import os
import re
import reprlib
import sys
import threading
import traceback
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import asdict, dataclass, field
from pathlib import Path
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any, ClassVar

Json = dict[str, Any]
Handler = Callable[[str, Json], Any]

APPLICATION_ERROR = -32000
MAX_OUTPUT_CHARACTERS = 10 << 20
TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")

# The request that a task works on, the module whose code it runs, and the event that it handles.
current_request: ContextVar[int | None] = ContextVar("current_request", default=None)
current_module: ContextVar[str] = ContextVar("current_module", default="a module")
current_event: ContextVar[Emission | None] = ContextVar("current_event", default=None)


class Channel:
    """The JSON-RPC connection. It takes stdin and stdout away from the modules, which print."""

    def __init__(self) -> None:
        self._input = os.fdopen(os.dup(0), "rb")
        self._output = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._lock = threading.Lock()
        self._ids = itertools.count(1)
        self._answers: dict[int, asyncio.Future[Any]] = {}
        self._tasks: dict[int, asyncio.Task[None]] = {}

    def notify(self, method: str, **params: Any) -> None:
        self._send({"method": method, "params": {"during": current_request.get(), **params}})

    def notice(self, level: str, text: str) -> None:
        self.notify("notice", level="info" if level == "info" else "warning", text=text)

    async def request(self, method: str, **params: Any) -> Any:
        number = next(self._ids)
        answer = self._answers[number] = asyncio.get_running_loop().create_future()
        params["during"] = current_request.get()
        self._send({"id": number, "method": method, "params": params})
        return await answer

    async def serve(self, host: Host) -> None:
        reader = asyncio.StreamReader(limit=1 << 30)
        protocol = asyncio.StreamReaderProtocol(reader)
        await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, self._input)
        while line := await reader.readline():
            message = json.loads(line)
            if "method" not in message:
                self._take_answer(message)
            elif message["method"] != "cancel":
                self._tasks[message["id"]] = asyncio.create_task(self._answer(host, message))
            elif task := self._tasks.get(message["params"]["request"]):
                task.cancel()

    def _take_answer(self, message: Json) -> None:
        answer = self._answers.pop(message["id"])
        if answer.cancelled():
            return
        if "error" in message:
            answer.set_exception(RuntimeError(message["error"]["message"]))
        else:
            answer.set_result(message["result"])

    async def _answer(self, host: Host, request: Json) -> None:
        number = request["id"]
        current_request.set(number)
        try:
            result = await getattr(host, request["method"])(**request["params"])
            self._send({"id": number, "result": result})
        except BaseException as error:  # noqa: BLE001 - even `sys.exit()` in a module gets an answer
            failure = {"code": APPLICATION_ERROR, "message": describe(error)}
            self._send({"id": number, "error": failure})
        finally:
            del self._tasks[number]

    def _send(self, message: Json) -> None:
        message["jsonrpc"] = "2.0"
        line = json.dumps(message, ensure_ascii=False, allow_nan=False, default=str) + "\n"
        with self._lock:
            self._output.write(line.encode(errors="replace"))
            self._output.flush()


def describe(error: BaseException) -> str:
    """Says what was raised and where. The whole traceback goes to the debug log."""
    traceback.print_exception(error)
    text = f"{type(error).__name__}: {error}"
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename in TrustedLoader.loaded]
    return f"{text} ({Path(own[-1].filename).name}:{own[-1].lineno})" if own else text


async def settled(value: Any) -> Any:
    """Awaits a value if it is awaitable, since modules may write a function either way."""
    return await value if inspect.isawaitable(value) else value


class TrustedLoader(importlib.machinery.SourceFileLoader):
    """Loads a module's file only as it was trusted, and keeps its bytecode in greenroom's cache.

    Bytecode beside the source is never read: it is no part of what the user trusted.
    """

    digests: ClassVar[dict[str, str]] = {}
    loaded: ClassVar[set[str]] = set()
    bytecode_dir = Path()

    def get_code(self, fullname: str) -> CodeType:
        source = self.get_data(self.path)
        digest = hashlib.sha256(source).hexdigest()
        if self.digests.get(self.path, digest) != digest:
            raise ImportError(f"{self.path} has changed since it was trusted")
        self.loaded.add(self.path)

        header = importlib.util.MAGIC_NUMBER + digest.encode()
        cached = self.bytecode_dir / hashlib.sha256(os.fsencode(self.path)).hexdigest()
        with contextlib.suppress(OSError, EOFError, ValueError):
            data = cached.read_bytes()
            if data.startswith(header):
                stored: CodeType = marshal.loads(data[len(header) :])
                return stored
        code = compile(source, self.path, "exec", dont_inherit=True)
        with contextlib.suppress(OSError):
            partial = cached.with_suffix(f".{os.getpid()}")
            partial.write_bytes(header + marshal.dumps(code))
            partial.replace(cached)
        return code


class TrustedFinder(importlib.machinery.FileFinder):
    """Finds the files of modules. In a folder that is trusted by digest, it sees no other file."""

    def __init__(self, path: str, *, needs_digest: bool) -> None:
        machinery = importlib.machinery
        extensions = (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES)
        super().__init__(path, extensions, (TrustedLoader, machinery.SOURCE_SUFFIXES))
        self._needs_digest = needs_digest

    def find_spec(
        self, fullname: str, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        spec = super().find_spec(fullname, target)
        if spec and spec.origin and self._needs_digest and spec.origin not in TrustedLoader.digests:
            return None
        return spec


def set_up_imports(imports: list[Json], bytecode_dir: str) -> None:
    """Puts the modules' folders first on `sys.path`, with the finder and loader above."""
    TrustedLoader.bytecode_dir = Path(bytecode_dir)
    needs_digest: dict[str, bool] = {}
    for entry in imports:
        TrustedLoader.digests.update(entry["digests"] or {})
        needs_digest.update(dict.fromkeys(entry["dirs"], entry["digests"] is not None))
    # The user's interpreter may keep its packages inside a module's folder, as in `.venv`.
    libraries = list(sys.path)

    def find_in(path: str) -> TrustedFinder:
        roots = [root for root in [*libraries, *needs_digest] if Path(path).is_relative_to(root)]
        nearest = max(roots, key=len, default=None)
        if nearest not in needs_digest or not os.path.isdir(path):
            raise ImportError("not the folder of a module")
        return TrustedFinder(path, needs_digest=needs_digest[nearest])

    sys.path_hooks.insert(0, find_in)
    sys.path[:0] = needs_digest


def import_own(name: str, dirs: list[str]) -> ModuleType:
    """Imports a module's package, unless that would give another package of the same name."""
    top = name.partition(".")[0]
    own = importlib.machinery.PathFinder.find_spec(top, dirs)
    found = importlib.util.find_spec(top)
    if own and own.origin and found and found.origin != own.origin:
        raise ImportError(f"the name of its package, `{top}`, is taken by {found.origin}")
    return importlib.import_module(name)


@dataclass
class Answers:
    """What the handlers of one event said together."""

    denial: str | None = None
    question: str | None = None
    fault: str | None = None
    arguments: Json | None = None
    output: str | None = None
    injections: list[tuple[str, str | None]] = field(default_factory=list)


@dataclass
class Emission:
    """An event that greenroom sent, as opposed to one that a module emits itself."""

    event: str
    answers: Answers = field(default_factory=Answers)


class User:
    """The approval system and the display system of the coordinator."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    async def allows(self, prompt: str) -> bool:
        module = current_module.get()
        return bool(await self._channel.request("approve", module=module, prompt=str(prompt)))

    async def request_approval(
        self, prompt: str, options: list[str], timeout: float = 0, default: str = "deny"
    ) -> str:
        options = options or ["Allow", "Deny"]
        return options[0] if await self.allows(prompt) else options[-1]

    def show_message(self, message: str, level: str = "info", source: str | None = None) -> None:
        self._channel.notice(level, f"{source or current_module.get()}: {message}")


class ApprovalProvider:
    """What a module gets through the capability `approval.register_provider`."""

    def __init__(self, core: ModuleType, user: User) -> None:
        self._core = core
        self._user = user

    async def request_approval(self, request: Any) -> Any:
        prompt = f"{request.action}\n\nTool: {request.tool_name}. Risk: {request.risk_level}."
        if request.details:
            prompt += "\n" + json.dumps(request.details, indent=2, ensure_ascii=False, default=str)
        approved = await self._user.allows(prompt)
        reason = None if approved else "It was not approved"
        return self._core.ApprovalResponse(approved=approved, reason=reason)


class MentionResolver:
    """Finds the file that `@bundle:path` or `@path` names."""

    def __init__(self, namespaces: dict[str, list[str]], working_dir: str) -> None:
        self._namespaces = {**namespaces, "": [working_dir]}
        self.bundles = {
            name: SimpleNamespace(name=name, base_path=Path(dirs[0]))
            for name, dirs in namespaces.items()
            if dirs and name not in ("project", "user")
        }

    def resolve(self, mention: str) -> Path | None:
        namespace, _, relative = mention.removeprefix("@").rpartition(":")
        for base in self._namespaces.get(namespace, []):
            for path in (Path(base, relative), Path(base, relative + ".md")):
                if path.exists():
                    return path
        return None


class RoleResolver:
    """Gives the models that the user's settings name for roles such as `fast`."""

    def __init__(self, roles: dict[str, list[str]]) -> None:
        self._roles = roles

    async def resolve(self, roles: str | list[str]) -> list[SimpleNamespace]:
        wanted = [roles] if isinstance(roles, str) else roles
        models = [self._roles[role] for role in wanted if role in self._roles]
        return [SimpleNamespace(provider=provider, model=model) for provider, model in models]


class Amplifier:
    """The coordinator that Amplifier's modules share, and their hooks."""

    def __init__(self, channel: Channel, setup: Json) -> None:
        self._channel = channel
        self._core = importlib.import_module("amplifier_core")
        self._user = User(channel)
        self._foundation_source = setup["foundation_source"]
        agents = {name: {"description": text} for name, text in setup["agents"].items()}
        session = {"orchestrator": "loop-streaming", "context": "context-simple"}
        self._session = self._core.AmplifierSession(
            {"session": session, "agents": agents, "tools": [], "hooks": []},
            session_id=setup["session_id"],
            parent_id=setup["parent_id"],
            approval_system=self._user,
            display_system=self._user,
        )
        self._coordinator = self._session.coordinator
        for name, capability in {
            "session.working_dir": setup["working_dir"],
            "session.spawn": self._spawn,
            "session.resume": self._resume,
            "mention_resolver": MentionResolver(setup["namespaces"], setup["working_dir"]),
            "model_role_resolver": RoleResolver(setup["roles"]),
        }.items():
            self._coordinator.register_capability(name, capability)
        self._packages: dict[str, ModuleType] = {}
        # Each handler's module, its event, and the function that removes it.
        self._handlers: list[tuple[str, str, Callable[[], None]]] = []
        self._is_ready = False
        # Why a hook module did not get ready. It may have been about to register a guard.
        self._lasting_fault: str | None = None
        self._reported_faults: set[str] = set()
        self._wrap_registration()

    async def mount(
        self, module: str, role: str, entry_point: str, dirs: list[str], config: Json
    ) -> dict[str, Any]:
        """Mounts a module, and returns its tools by name."""
        tools = self._coordinator.mount_points["tools"]
        before = dict(tools)
        package_name, _, function = entry_point.partition(":")
        try:
            package = import_own(package_name.strip(), dirs)
            mount = getattr(package, function.strip() or "mount")
            cleanup = await settled(mount(self._coordinator, config))
        except BaseException as error:
            for owner, _, remove in self._handlers:
                if owner == module:
                    remove()
            if isinstance(error, ModuleNotFoundError) and error.name == "amplifier_foundation":
                error.msg += f"; run `greenroom trust {self._foundation_source}` to get it"
            raise
        if callable(cleanup):
            self._coordinator.register_cleanup(functools.partial(self._clean_up, module, cleanup))
        self._packages[module] = package
        # Modules look here for their own configuration, and for which others there are.
        listed = self._coordinator.config["hooks" if role == "hook" else "tools"]
        listed.append({"module": module, "config": config})
        return {name: tool for name, tool in tools.items() if before.get(name) is not tool}

    def events_of(self, module: str) -> list[str]:
        return list(dict.fromkeys(event for owner, event, _ in self._handlers if owner == module))

    async def ready(self) -> None:
        self._is_ready = True
        if register := self._coordinator.get_capability("approval.register_provider"):
            await settled(register(ApprovalProvider(self._core, self._user)))
        for module, package in self._packages.items():
            if on_ready := getattr(package, "on_session_ready", None):
                await self._get_ready(module, on_ready)

    async def _get_ready(self, module: str, on_ready: Callable[[Any], Any]) -> None:
        current_module.set(module)
        tools = self._coordinator.mount_points["tools"]
        before = set(tools)
        try:
            await settled(on_ready(self._coordinator))
        except Exception as error:  # noqa: BLE001
            fault = f"`{module}` failed in on_session_ready: {describe(error)}"
            self._channel.notice("warning", fault)
            if any(hook["module"] == module for hook in self._coordinator.config["hooks"]):
                self._lasting_fault = fault
                self._channel.notify("listen", event="tool:pre")
        for name in sorted(tools.keys() - before):
            text = f"the tool {name} of `{module}` is left out, since `mount` did not mount it"
            self._channel.notice("warning", text)

    @staticmethod
    def specification(name: str, tool: Any) -> Json:
        schema = getattr(tool, "input_schema", None)
        return tool_specification(name, getattr(tool, "description", ""), "shell", schema)

    async def call(self, tool: Any, arguments: Json) -> Json:
        result = await settled(tool.execute(arguments))
        if not hasattr(result, "get_serialized_output"):
            result = self._core.ToolResult(output=result)
        return {"output": result.get_serialized_output(), "is_error": not result.success}

    async def emit(self, event: str, data: Json) -> Answers:
        emission = Emission(event)
        if event == "tool:pre":
            emission.answers.fault = self._lasting_fault
        current_event.set(emission)
        await self._coordinator.hooks.emit(event, data)
        if event == "tool:pre" and self._must_confirm(data["tool_name"]):
            emission.answers.question = (
                emission.answers.question or "the active mode needs it confirmed"
            )
        return emission.answers

    def _must_confirm(self, tool: str) -> bool:
        """Does what `hooks-mode` leaves to Amplifier's `hooks-approval`, unless that is mounted."""
        state = getattr(self._coordinator, "session_state", None) or {}
        is_required = tool in state.get("require_approval_tools", ())
        return is_required and "hooks-approval" not in self._packages

    async def clean_up(self) -> None:
        await self._coordinator.cleanup()

    async def _clean_up(self, module: str, cleanup: Callable[[], Any]) -> None:
        """Runs a clean-up function, whose exception the core would drop."""
        current_module.set(module)
        try:
            await settled(cleanup())
        except Exception as error:  # noqa: BLE001
            self._channel.notice("warning", f"`{module}` failed to clean up: {describe(error)}")

    async def _spawn(self, agent_name: str, instruction: str, *_: Any, **__: Any) -> Any:
        return await self._channel.request("delegate", agent=agent_name, instruction=instruction)

    async def _resume(self, sub_session_id: str, instruction: str, *_: Any, **__: Any) -> Any:
        request = self._channel.request
        return await request("delegate", session_id=sub_session_id, instruction=instruction)

    def _wrap_registration(self) -> None:
        """Makes every handler pass through `_run_handler`. The registry's instances are sealed."""
        registry_type = type(self._coordinator.hooks)
        original = registry_type.register

        def register(registry: Any, event: str, handler: Handler, *rest: Any, **named: Any) -> Any:
            if registry is not self._coordinator.hooks:
                return original(registry, event, handler, *rest, **named)
            module = current_module.get()
            key = f"{module} {sum(owner == module for owner, _, _ in self._handlers)}"

            async def wrapped(event: str, data: Json) -> Any:
                return await self._run_handler(module, key, handler, event, data)

            remove = original(registry, event, wrapped, *rest, **named)
            self._handlers.append((module, event, remove))
            if self._is_ready:
                self._channel.notify("listen", event=event)
            return remove

        registry_type.register = registry_type.on = register

    async def _run_handler(
        self, module: str, key: str, handler: Handler, event: str, data: Json
    ) -> Any:
        """Runs a handler, and notes its answer.

        The core would take an exception for `continue`, and of several answers it keeps only some.
        """
        emission = current_event.get()
        if emission and emission.event == event:
            self._channel.notify("handler", module=module)
        else:
            emission = None
        current_module.set(module)
        try:
            result = self._as_hook_result(await settled(handler(event, data)))
            if result.user_message:
                source = result.user_message_source
                self._user.show_message(result.user_message, result.user_message_level, source)
            if emission:
                await self._take_result(emission, module, key, result)
        except BaseException as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            fault = f"`{module}` failed at {event}: {describe(error)}"
            if fault not in self._reported_faults:
                self._reported_faults.add(fault)
                self._channel.notice("warning", f"the hook module {fault}")
            if emission:
                emission.answers.fault = emission.answers.fault or fault
            return self._core.HookResult()
        return result

    def _as_hook_result(self, value: Any) -> Any:
        """Reads a handler's answer. A dict with other keys than a result's may mean to deny."""
        result_type = self._core.HookResult
        if isinstance(value, result_type):
            return value
        if value is None:
            return result_type()
        if isinstance(value, dict) and (
            "action" in value or value.keys() <= result_type.model_fields.keys()
        ):
            return result_type.model_validate(value)
        raise TypeError(f"it returned {reprlib.repr(value)}, which is not a HookResult")

    async def _take_result(self, emission: Emission, module: str, key: str, result: Any) -> None:
        answers = emission.answers
        texts = [injection.content for injection in getattr(result, "context_injections", [])]
        text = result.context_injection or "\n\n".join(texts)
        answers.injections.append((key, text if result.action == "inject_context" else None))
        question = result.approval_prompt or result.reason or "it gave no reason"
        if result.action == "deny":
            answers.denial = result.reason or f"`{module}` gave no reason"
        elif result.action == "ask_user" and emission.event == "tool:pre":
            answers.question = f"{answers.question}; {question}" if answers.question else question
        elif result.action == "ask_user" and not await self._user.allows(question):
            answers.denial = f"not approved: {question}"
        elif result.action == "modify" and emission.event == "tool:pre":
            arguments = (result.data or {}).get("tool_input")
            if not isinstance(arguments, dict):
                raise TypeError("the data of `modify` has no `tool_input` that is a dict")
            answers.arguments = arguments
        elif result.action == "modify" and emission.event == "tool:post":
            changed = result.data["result"]
            output = changed.get("output", changed) if isinstance(changed, dict) else changed
            answers.output = self._core.ToolResult(output=output).get_serialized_output()


class AgentForge:
    """Builds and runs the tools in AgentForge's tool files."""

    def __init__(self, working_dir: str) -> None:
        self._base = importlib.import_module("agentforge_harness.tools.base")
        self._config = self._base.Config(cwd=Path(working_dir))

    def load(self, path: str) -> dict[str, Any]:
        """Runs a file, and returns its tools by name."""
        name = f"discovered_tool_{Path(path).stem}"
        loader = TrustedLoader(name, path)
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = path
        loader.exec_module(module)
        tools = {}
        value: Any
        for _, value in inspect.getmembers(module, inspect.isclass):
            is_own_tool = value.__module__ == name and issubclass(value, self._base.Tool)
            if is_own_tool and not inspect.isabstract(value):
                tool = value(self._config)
                tools[tool.name] = tool
        return tools

    def specification(self, name: str, tool: Any) -> Json:
        schema = tool.schema
        if isinstance(schema, dict):
            schema = schema.get("parameters", schema)
        else:
            schema = schema.model_json_schema()
        kind = self._base.ToolKind(tool.kind).value
        return tool_specification(name, tool.description, kind, schema)

    async def call(self, tool: Any, arguments: Json) -> Json:
        if errors := tool.validate_params(arguments):
            return {"output": "bad arguments: " + "; ".join(errors), "is_error": True}
        result = await tool.execute(
            self._base.ToolInvocation(params=arguments, cwd=self._config.cwd)
        )
        if not isinstance(result, self._base.ToolResult):
            raise TypeError(f"it returned {reprlib.repr(result)}, which is not a ToolResult")
        return {
            "output": "\n".join(filter(None, [result.error, result.output])),
            # A failure's summary is by default its error over again.
            "summary": result.summary if result.summary not in (None, result.error) else "",
            "artifacts": result.artifacts,
            "next_actions": result.next_actions,
            "recovery_hint": result.recovery_hint,
            "is_error": not result.success,
        }


def tool_specification(name: str, description: object, kind: str, schema: object) -> Json:
    if not TOOL_NAME.fullmatch(name):
        raise ValueError(f"`{name}` is not a tool's name: use at most 64 letters, digits, - and _")
    parameters = {"type": "object", **(schema if isinstance(schema, dict) else {})}
    return {"name": name, "description": str(description), "kind": kind, "parameters": parameters}


class Host:
    """Serves greenroom's requests. Each public method is one of them."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._setup: Json = {}
        self._amplifier: Amplifier | None = None
        self._tools: dict[tuple[str, str], Callable[[Json], Awaitable[Json]]] = {}

    async def start(self, **setup: Any) -> None:
        self._setup = setup
        # This waits until now, since a shim that starts the interpreter needs the real home.
        os.environ["HOME"] = setup["home"]
        for name in ("CONFIG", "CACHE", "DATA", "STATE"):
            os.environ.pop(f"XDG_{name}_HOME", None)
        os.environ.pop("AMPLIFIER_HOME", None)
        if sys.prefix != sys.base_prefix:
            programs = os.path.dirname(sys.executable)
            os.environ["PATH"] = os.pathsep.join([programs, *os.get_exec_path()])
        os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
        os.chdir(setup["working_dir"])
        set_up_imports(setup["imports"], setup["bytecode_dir"])

    async def mount(
        self, module: str, role: str, entry: Json, dirs: list[str], config: Json
    ) -> Json:
        current_module.set(module)
        framework: Amplifier | AgentForge
        if "file" in entry:
            framework = AgentForge(self._setup["working_dir"])
            tools = framework.load(entry["file"])
            events = []
        else:
            framework = self._amplifier = self._amplifier or Amplifier(self._channel, self._setup)
            tools = await framework.mount(module, role, entry["function"], dirs, config)
            events = framework.events_of(module)
        specifications = [framework.specification(name, tool) for name, tool in tools.items()]
        for name, tool in tools.items():
            self._tools[module, name] = functools.partial(framework.call, tool)
        return {"tools": specifications, "events": events}

    async def ready(self) -> None:
        if self._amplifier:
            await self._amplifier.ready()

    async def call(self, module: str, tool: str, arguments: Json) -> Json:
        current_module.set(module)
        if (module, tool) not in self._tools:
            raise LookupError(f"`{module}` no longer has the tool {tool}")
        result = await self._tools[module, tool](arguments)
        result["output"] = result["output"][:MAX_OUTPUT_CHARACTERS]
        return result

    async def emit(self, event: str, data: Json) -> Json:
        return asdict(await self._amplifier.emit(event, data) if self._amplifier else Answers())

    async def stop(self) -> None:
        if self._amplifier:
            await self._amplifier.clean_up()
        # The process is killed next, since a module's thread could keep it from exiting.
        sys.stdout.flush()


if __name__ == "__main__":
    connection = Channel()
    asyncio.run(connection.serve(Host(connection)))
