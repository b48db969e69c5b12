"""ONNX Runtime sessions."""

import os
from pathlib import Path

import onnxruntime

from retrieval.errors import OutfitError

onnxruntime.disable_telemetry_events()

BATCH_AXIS = "photos"
type Session = onnxruntime.InferenceSession


def open_session(
    graph: Path | bytes, device: str = "cpu", threads: int = 1, *, singly: bool = False
) -> Session:
    """One thread by default: a caller on each core is faster than all cores on each layer.

    `singly` promises one photo a call. With every shape known, more layers get the fast layout.
    """
    options = onnxruntime.SessionOptions()
    if singly:
        options.add_free_dimension_override_by_name(BATCH_AXIS, 1)
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if device not in ("cpu", "cuda"):
        raise OutfitError(f"Unknown device '{device}'. Use cpu or cuda.")
    provider = f"{device.upper()}ExecutionProvider"
    no_gpu = OutfitError(
        "No CUDA GPU can be used here. Leave out --device cuda or, on a machine with an NVIDIA "
        "GPU, run: pip uninstall onnxruntime && pip install onnxruntime-gpu"
    )
    if provider not in onnxruntime.get_available_providers():
        raise no_gpu
    source = graph if isinstance(graph, bytes) else os.fspath(graph)
    session = onnxruntime.InferenceSession(source, options, providers=[provider])
    if provider not in session.get_providers():  # ONNX Runtime falls back to the CPU silently
        raise no_gpu
    return session
