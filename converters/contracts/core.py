"""Contracts, facts, and the failures that any action can have."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable, ClassVar, Generic, Literal, TypedDict, TypeVar, cast

if TYPE_CHECKING:
    from typing import dataclass_transform
else:

    def dataclass_transform():  # Python 3.9 lacks it, and only a type checker reads it.
        return lambda cls: cls


_Request = TypeVar("_Request")
_Result = TypeVar("_Result")
_Fact = TypeVar("_Fact", bound="Fact")


class Contract(Generic[_Request, _Result]):
    """`kind` is a module of `converters/`, and after a colon its function, if that is not `run`."""

    def __init__(self, kind: str, request: type[_Request], result: type[_Result]) -> None:
        self.kind, self.request, self.result = kind, request, result

    def serve(self, function: Callable[[_Request], _Result]) -> Callable[[_Request], _Result]:
        """Decorates the worker's function, for mypy to check it."""
        return function

    def at(self, module: str) -> Contract[_Request, _Result]:
        """The same contract, as another module serves it."""
        return Contract(module + "".join(self.kind.partition(":")[1:]), self.request, self.result)


class Told(TypedDict):
    """A fact, as JSON."""

    kind: str
    fields: dict[str, Any]


@dataclass_transform()
class Fact:
    """What a worker has to tell the user, as data. Its fields are its annotations, and the host words it."""

    __match_args__: ClassVar[tuple[str, ...]] = ()
    KINDS: ClassVar[dict[str, type[Fact]]] = {}

    def __init_subclass__(cls) -> None:
        cls.__match_args__ += tuple(vars(cls).get("__annotations__", ()))  # type: ignore[misc]
        Fact.KINDS[cls.__name__] = cls

    def __init__(self, *values: Any, **named: Any) -> None:
        vars(self).update(zip(self.__match_args__, values), **named)

    def told(self) -> Told:
        return {"kind": type(self).__name__, "fields": vars(self)}

    @classmethod
    def heard(cls: type[_Fact], told: Told) -> _Fact:
        return cast(_Fact, Fact.KINDS[told["kind"]](**told["fields"]))


class Failure(Fact, Exception):
    """Ends an action. Any other exception is a vendor's, or a bug."""


class Note(Fact):
    """Goes with a result."""


class Noted(TypedDict, total=False):
    notes: list[Told]


class Nothing(TypedDict):
    """For an action whose files say it all."""


class Bug(Failure):
    error: str


class OnCluster(Failure):
    """A worker of the cluster has no result, for a reason of its own."""

    problem: Literal["other version", "other machine", "cannot write", "cannot read", "no toolchain"]
    detail: str


class PluginFailed(Failure):
    error: str


class PluginSaid(Failure):
    """Another package words its own failures."""

    message: str
    key: str | None
    kind: Literal["failed", "unreadable", "unavailable"]


class ToolFailed(Failure):
    """`text` is the vendor's own. Only `irforge/rules/wording/vendors.py` reads it."""

    text: str


class TouchesFiles(Failure):
    operation: str


TF_FILE_OPERATIONS = (
    "ReadFile|WriteFile|MatchingFiles|ImmutableConst|Save(?:V2|Slices)?|MergeV2Checkpoints|Restore(?:V2|Slice)?"
    "|InitializeTableFromTextFile(?:V2)?|LoadAndRemapMatrix|GenerateVocabRemapping|RecordInput|FileSystemSetConfiguration"
    "|CreateSummary(?:File|Db)Writer|Debug(?:Identity|NanCount|NumericSummary)(?:V[23])?|(?:Eager)?PyFunc(?:Stateless)?"
    "|(?:WholeFile|TextLine|FixedLengthRecord|TFRecord|LMDB)Reader(?:V2)?|(?:Experimental)?DatasetToTFRecord"
    "|(?:Experimental)?(?:TextLine|FixedLengthRecord|TFRecord|LMDB|CSV|Sql|Cache|Snapshot|Save|Load|MatchingFiles)"
    "Dataset(?:V2|Reader)?"
)
"""A pattern for TensorFlow's operations that use files or call Python. A TFLite model can hold them too."""


class MissingPackage(Failure):
    name: str


class SystemRefused(Failure):
    reason: str


class DamagedStream(Failure):
    name: str


class OutOfMemory(Failure):
    pass


class Killed(Failure):
    """With SIGKILL, which is how the system frees memory."""

    action: str
    peak_mb: int
    free_mb: int


class TimedOut(Failure):
    action: str
    seconds: float


class WorkerLost(Failure):
    toolchain: str


class Ended(ToolFailed):
    """The action's process ended with no result. A negative status is a signal."""

    action: str
    status: int
