"""What can go wrong in any action."""

import signal

from irforge.base import contracts as said
from irforge.base.errors import OutOfTime, TaskError, Unavailable, UnreadableModel
from irforge.rules.wording import vendors

_CRASHES = (signal.SIGABRT, signal.SIGSEGV, signal.SIGFPE, signal.SIGILL)
_OF_PLUGINS = {"failed": TaskError, "unreadable": UnreadableModel, "unavailable": Unavailable}
_NEEDS_LESS = "Give the model a smaller batch or smaller inputs, or the machine more memory."
_CLUSTER = {
    "other version": "A worker runs another version of irforge. Install the same one everywhere.",
    "other machine": "The workers that declare {} differ. Declare it on like machines only.",
    "cannot write": "A worker cannot write to the shared store. Check its credentials and its network.",
    "cannot read": "On a worker, {}. Check that the workers reach remote= too.",
    "no toolchain": "{}",
}


def _ended(text: str, action: str, status: int) -> TaskError:
    last = f" Its last words: {words}" if (words := vendors.last_lines(text, 1)) else ""
    if status > 0:
        advice = " Check that the disk is not full." if vendors.full_disk(text) else ""
        return TaskError(f"{action} ended with status {status}.{advice}{last}")
    if -status in _CRASHES:
        return UnreadableModel(f"{action} crashed with {signal.Signals(-status).name}.{vendors.dying_words(text)}")
    return TaskError(f"{action} was killed by signal {-status}. Build again.")


def touches_files(label: str, operation: str) -> str:
    return (
        f"{label} has the operation {operation}, which uses files or runs code. A model may only compute, so irforge "
        "does not run it. If it is yours, export it without that operation."
    )


def error(failure: said.Failure) -> TaskError | None:
    match failure:
        case said.Ended(text, action, status):
            return _ended(text, action, status)
        case said.ToolFailed(text):
            return TaskError(vendors.gist(text))
        case said.PluginFailed(what):
            return TaskError(f"A plug-in's own code failed ({what}). Report it to its authors, with the log.")
        case said.PluginSaid(message, key, kind):
            return _OF_PLUGINS[kind](message, key=key)
        case said.OnCluster(problem, detail):
            return TaskError(_CLUSTER[problem].format(detail))
        case said.TouchesFiles(operation):
            return TaskError(touches_files("The model", operation))
        case said.MissingPackage(name):
            return Unavailable(f"The toolchain's interpreter lacks the package {name}. Install it there.")
        case said.SystemRefused(reason):
            return TaskError(f"The system refused a worker: {reason}. Check the disk's space and permissions.")
        case said.DamagedStream():
            advice = "Build again with force=1. If a plug-in wrote them, report it to its authors."
            return TaskError(f"The tensors that an earlier action stored cannot be read. {advice}")
        case said.OutOfMemory():
            return TaskError(f"A worker ran out of memory. {_NEEDS_LESS} A damaged file can also ask for too much.")
        case said.Killed(action, peak, free):
            facts = f"The system killed it at {peak:,} MB, with no other action running; {free:,} MB are free now."
            return TaskError(f"{action} ran out of memory, unless someone stopped it. {facts} {_NEEDS_LESS}")
        case said.TimedOut(action, seconds):
            return OutOfTime(f"{action} passed its time-out of {seconds:g} s. Raise timeout if the model needs longer.")
        case said.WorkerLost(toolchain):
            return TaskError(
                f"The {toolchain} toolchain's worker ended, for lack of memory perhaps. `irforge doctor` checks it."
            )
    return None
