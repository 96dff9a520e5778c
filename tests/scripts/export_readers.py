"""Runs a policy file in Wick, and its exports in onnxruntime and through a C compiler."""

import ctypes
import subprocess

import numpy as np
import onnxruntime
from safetensors.numpy import load_file, save_file

STRICT = ["-O2", "-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-pedantic", "-Werror"]


def run(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def onnx_session(wick, policy, folder):
    wick("export", policy, "--out", folder / "policy.onnx")
    return onnxruntime.InferenceSession(folder / "policy.onnx")


def onnx_outputs(wick, policy, folder, inputs, like):
    session = onnx_session(wick, policy, folder)
    for ports, arrays in [(session.get_inputs(), inputs), (session.get_outputs(), like)]:
        expected = [(key, ["batch", *values.shape[1:]]) for key, values in arrays.items()]
        assert [(port.name, port.shape) for port in ports] == expected
    return dict(zip(like, session.run(list(like), inputs), strict=True))


def compile_header(wick, policy, folder, arguments):
    """Builds actor.o, whose function `act` takes the header's arguments in an array."""
    wick("export", policy, "--out", folder / "policy.h")
    pointers = ", ".join(f"p[{i}]" for i in range(arguments))
    source = f'#include "policy.h"\nvoid act(void** p) {{ policy_act({pointers}); }}\n'
    (folder / "actor.c").write_text(source)
    run("cc", "-std=c99", *STRICT, "-fPIC", "-c", "actor.c", cwd=folder)


def call_header(wick, policy, folder, arrays):
    """Calls the header's function on each row of the arrays, which are its arguments."""
    compile_header(wick, policy, folder, len(arrays))
    run("cc", "-shared", "actor.o", "-lm", "-o", "actor.so", cwd=folder)
    library = ctypes.CDLL(str(folder / "actor.so"))
    for row in range(len(arrays[0])):
        pointers = [array[row:].ctypes.data for array in arrays]
        library.act((ctypes.c_void_p * len(arrays))(*pointers))


def c_outputs(wick, policy, folder, inputs, like):
    outputs = {
        key: np.full(values.shape, 99, np.intc if values.dtype == np.int64 else np.float32)
        for key, values in like.items()
    }
    call_header(wick, policy, folder, [*inputs.values(), *outputs.values()])
    return {key: values.astype(like[key].dtype) for key, values in outputs.items()}


def loaded_outputs(build, policy, folder, inputs):
    source, result = folder / "inputs.safetensors", folder / "actions.safetensors"
    save_file(inputs, source)
    run(build / "tests/policy_actions", policy, source, result, cwd=folder)
    return {key: values.copy() for key, values in sorted(load_file(result).items())}
