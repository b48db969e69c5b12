"""The training loop that every network shares: seeded, resumable, with progress and a loss plot."""

import ctypes
import json
import math
import platform
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
from matplotlib.figure import Figure
from torch import Tensor, nn

from retrieval.errors import OutfitError
from retrieval.files import replacing, write_atomically
from retrieval.progress import Progress

CHECKPOINT_SECONDS = 60
WORK_PER_SAVE = 25  # in time; VGG16's checkpoint is 1.6 GB, and is saved less often

History = list[dict[str, float]]


@dataclass(frozen=True)
class Schedule:
    steps: int
    rate: float
    backbone_rate: float
    weight_decay: float
    seed: int
    checks: int = 10  # how often it is validated


def choose_device(name: str) -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    if name == "auto":
        return torch.device(next(kind for kind, present in available.items() if present))
    if not available.get(name):
        usable = ", ".join(kind for kind, present in available.items() if present)
        raise OutfitError(f"The device '{name}' is not available here. Use auto or: {usable}.")
    return torch.device(name)


def fit[Batch](
    network: nn.Module,
    batches_from: Callable[[int], Iterator[Batch]],
    losses_of: Callable[[Batch], dict[str, Tensor]],
    schedule: Schedule,
    checkpoint: Path,
    plot: Path,
    progress: Progress,
    validate: Callable[[], dict[str, float]] = dict,
) -> History:
    """Train from the checkpoint on, if there is one. `batches_from` starts at a given step.

    Returns the mean losses of each hundredth of the run, with `validate`'s scores now and then.
    """
    _keep_freed_memory()
    optimiser = _optimiser(network, schedule)
    peaks = [group["lr"] for group in optimiser.param_groups]
    start, history = _restore(checkpoint, network, optimiser) if checkpoint.exists() else (0, [])
    recent: History = []
    save_at = time.monotonic() + CHECKPOINT_SECONDS
    with progress.task(f"Training {checkpoint.stem}", schedule.steps, "steps", start) as task:
        for step, batch in zip(range(start, schedule.steps), batches_from(start), strict=False):
            torch.manual_seed(schedule.seed * 1_000_003 + step)
            for group, peak in zip(optimiser.param_groups, peaks, strict=True):
                group["lr"] = peak * _rate_factor(step, schedule.steps)
            network.train()
            losses = losses_of(batch)
            optimiser.zero_grad()
            torch.autograd.backward(list(losses.values()))
            nn.utils.clip_grad_norm_(network.parameters(), 5.0)
            optimiser.step()
            recent.append({name: loss.item() for name, loss in losses.items()})
            done = step + 1
            if _completes_part(done, schedule.steps, 100):
                means = {name: sum(r[name] for r in recent) / len(recent) for name in recent[0]}
                if not all(map(math.isfinite, means.values())):
                    raise OutfitError(f"The loss diverged at step {done}. Lower --rate.")
                scores = (
                    validate() if _completes_part(done, schedule.steps, schedule.checks) else {}
                )
                history.append({"step": done, **means, **scores})
                recent = []
                if scores:
                    progress.note(_described(history[-1]))
            if (now := time.monotonic()) > save_at or done == schedule.steps:
                _save(checkpoint, network, optimiser, done, history)
                plot_history(history, plot)
                save_at = now + max(CHECKPOINT_SECONDS, WORK_PER_SAVE * (time.monotonic() - now))
            task.advance()
    network.eval()
    return history


def plot_history(history: History, path: Path) -> None:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    training, validation = figure.subplots(1, 2)
    for name in dict.fromkeys(name for entry in history for name in entry if name != "step"):
        steps, values = zip(*((e["step"], e[name]) for e in history if name in e), strict=True)
        (validation if name.startswith("val ") else training).plot(steps, values, ".-", label=name)
    for axes, title in ((training, "Training loss"), (validation, "Validation")):
        axes.set(title=title, xlabel="step")
        if axes.lines:
            axes.legend()
    with replacing(path, durable=False) as file:
        figure.savefig(file, format="png", dpi=90)


def _keep_freed_memory() -> None:
    """glibc hands each large tensor back to the system, and a CPU step then spends a third of
    its time faulting the pages in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for setting in (trim_threshold, mmap_threshold):
            ctypes.CDLL(None).mallopt(setting, 2**31 - 1)


def _described(entry: dict[str, float]) -> str:
    return ", ".join(f"{name} {round(value, 3):g}" for name, value in entry.items())


def _completes_part(done: int, steps: int, parts: int) -> bool:
    return done * parts // steps > (done - 1) * parts // steps


def _rate_factor(step: int, steps: int) -> float:
    """A short warm-up, a plateau, then a straight line to zero."""
    return min((step + 1) / (0.03 * steps + 1), 1, (steps - step) / (0.7 * steps))


def _optimiser(network: nn.Module, schedule: Schedule) -> torch.optim.AdamW:
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            rate = schedule.backbone_rate if name.startswith("backbone.body") else schedule.rate
            decay = schedule.weight_decay if parameter.ndim > 1 else 0.0
            groups.setdefault((rate, decay), []).append(parameter)
    return torch.optim.AdamW(
        [{"params": ps, "lr": rate, "weight_decay": decay} for (rate, decay), ps in groups.items()],
        fused=True,
    )


def _save(
    path: Path, network: nn.Module, optimiser: torch.optim.AdamW, step: int, history: History
) -> None:
    tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
    for number, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{number}/{name}": value for name, value in state.items()}
    tensors = {name: value.cpu().contiguous() for name, value in tensors.items()}
    notes = {"step": str(step), "history": json.dumps(history)}
    write_atomically(path, safetensors.torch.save(tensors, notes))


def _restore(path: Path, network: nn.Module, optimiser: torch.optim.AdamW) -> tuple[int, History]:
    weights: dict[str, Tensor] = {}
    state: dict[int, dict[str, Tensor]] = {}
    with safetensors.safe_open(path, "pt") as file:
        notes = file.metadata()
        for key in file.keys():  # noqa: SIM118 (not a dict)
            owner, *number, name = key.split("/")
            target = weights if owner == "network" else state.setdefault(int(number[0]), {})
            target[name] = file.get_tensor(key).clone()
    network.load_state_dict(weights)
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    # The fused step pairs values by their place in memory, and files do not keep the layout.
    for parameter, moments in optimiser.state.items():
        for name in ("exp_avg", "exp_avg_sq"):
            moments[name] = torch.empty_like(parameter).copy_(moments[name])
    return int(notes["step"]), json.loads(notes["history"])
