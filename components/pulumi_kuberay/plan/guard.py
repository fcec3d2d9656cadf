"""Whether running pods may be stopped now: `update.allow` and `update.when_busy`."""

from collections.abc import Iterable, Sequence

from ..manifest.drain import TIMEOUT_VARIABLE
from ..observed.pods import Pod
from ..observed.work import Work
from ..spec import HEAD
from ..spec.update import WhenBusy
from .policy import ALLOW_VARIABLE, WHEN_BUSY_VARIABLE, Policy

_OVERRIDE = f"or for one run set {WHEN_BUSY_VARIABLE}=proceed"


def at_stake(pods: Iterable[Pod]) -> list[Pod]:
    """The pods that the guard is about. One that is not running, or is going anyway, has nothing to lose."""
    return [pod for pod in pods if pod.running and not pod.terminating]


def refusal(pods: Iterable[Pod], work: Work | None, policy: Policy) -> str | None:
    """Why these pods may not be stopped at all. With `work` None, only `update.allow` is asked."""
    pods = at_stake(pods)
    return not_allowed((pod.group for pod in pods), policy) or busy_refusal(pods, work, policy)


def busy_refusal(pods: Sequence[Pod], work: Work | None, policy: Policy) -> str | None:
    if work is None:
        return None
    if unknown := [pod for pod in pods if work.is_unknown(pod) and _when_busy(pod, policy) != "proceed"]:
        return (
            f"update.when_busy is {_when_busy(unknown[0], policy)} for {_groups(unknown)}, and Ray cannot "
            f"be read: {work.unreadable}. Correct that, {_OVERRIDE}"
        )
    if busy := [pod for pod in protected(pods, work, policy) if _when_busy(pod, policy) == "refuse"]:
        return (
            f"update.when_busy is refuse, and the update would stop work on {_groups(busy)}: "
            f"{work.describe(busy)}. To go on:\n"
            "  wait     run it again later, or set update.when_busy: wait\n"
            "  drain    pods that were started with update.drain_seconds may "
            "finish their tasks and requests\n"
            f"  proceed  set update.when_busy: proceed, or for one run {WHEN_BUSY_VARIABLE}=proceed"
        )
    return None


def protected(pods: Sequence[Pod], work: Work, policy: Policy) -> list[Pod]:
    """Of pods that stop together, those that `when_busy` holds back. No drain outlasts the head."""
    with_head = any(pod.group == HEAD for pod in pods)

    def is_drained(pod: Pod) -> bool:
        drains = not with_head and policy.trusts_drain(pod.group) and TIMEOUT_VARIABLE in pod.env
        return drains and work.ends_in_a_drain(pod)

    held = (pod for pod in pods if _when_busy(pod, policy) != "proceed")
    return [pod for pod in held if work.is_unknown(pod) or (work.is_busy(pod) and not is_drained(pod))]


def waiting(pods: Iterable[Pod], work: Work | None, policy: Policy) -> dict[str, str]:
    """By group, the work that has to end before these pods stop."""
    if work is None:
        return {}
    held: dict[str, list[Pod]] = {}
    for pod in protected(at_stake(pods), work, policy):
        if _when_busy(pod, policy) == "wait":
            held.setdefault(pod.group, []).append(pod)
    return {
        group: work.describe(busy) or f"an answer from Ray ({work.unreadable})"
        for group, busy in held.items()
    }


def gave_up(group: str, work: str, policy: Policy) -> str:
    seconds = policy.update_of(group).busy_timeout_seconds
    return (
        f"{group} is still busy after {seconds} seconds (update.busy_timeout_seconds), and runs on: {work}. "
        f"Run `pulumi up` again when that has ended, {_OVERRIDE}"
    )


def not_allowed(stopped: Iterable[str], policy: Policy) -> str | None:
    """Why `update.allow` forbids stopping running pods of these groups, if it does."""
    groups = [group for group in dict.fromkeys(stopped) if not policy.allows(group)]
    if not groups:
        return None
    if isinstance(policy.allow, str):
        current = policy.allow
        wider = "all" if HEAD in groups and policy.allow == "workers" else f"[{', '.join(groups)}]"
    else:
        current, wider = (f"[{', '.join(names)}]" for names in (policy.allow, [*policy.allow, *groups]))
    return (
        f"update.allow is {current}, which forbids stopping the running pods of {', '.join(groups)}.\n"
        f"To permit it, set update.allow: {wider}, or for one run {ALLOW_VARIABLE}={','.join(groups)}"
    )


def _when_busy(pod: Pod, policy: Policy) -> WhenBusy:
    return policy.update_of(pod.group).when_busy


def _groups(pods: Sequence[Pod]) -> str:
    return ", ".join(dict.fromkeys(pod.group for pod in pods))
