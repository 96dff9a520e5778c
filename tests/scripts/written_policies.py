"""Policies with random weights, as policy files, for what no built-in task has."""

import json
import math
from functools import partial

import numpy as np
from safetensors.numpy import save

FIRST = {"channels": [4, 5], "kernels": [3, 2], "strides": [2, 1], "features": 6}
FIRST |= {"channels_last": False, "activation": "relu"}
LAST = FIRST | {"channels_last": True, "activation": "elu"}


def leaf(key, shape, dtype="float32"):
    return {"key": key, "kind": "unbounded", "shape": shape, "dtype": dtype}


def width(spec):
    return sum(spec["counts"]) if "counts" in spec else math.prod(spec["shape"])


def keyed(module, in_keys, out_key):
    return {"type": "keyed", "in_keys": in_keys, "out_keys": [out_key], "module": module}


def conv_net(options, shape, draw):
    height, columns = shape[-3:-1] if options["channels_last"] else shape[-2:]
    planes = math.prod(shape) // (height * columns)
    layers = zip(options["channels"], options["kernels"], options["strides"], strict=True)
    for i, (channels, kernel, stride) in enumerate(layers):
        draw(f"{2 * i}.weight", channels, planes, kernel, kernel)
        draw(f"{2 * i}.bias", channels)
        planes = channels
        height, columns = (height - kernel) // stride + 1, (columns - kernel) // stride + 1
    last = 2 * len(options["channels"]) + 1
    draw(f"{last}.weight", options["features"], planes * height * columns)
    draw(f"{last}.bias", options["features"])
    return {"type": "conv", "shape": shape, **options}


def encoders(specs, draw, conv=None):
    """A ConvNet for "eye" and a Flatten for each other key, joined. Returns stages and a width."""
    stages, features = [], 0
    for i, spec in enumerate(specs):
        if spec["key"] == "eye":
            module = conv_net(conv, spec["shape"], partial(draw, i))
            features += conv["features"]
        else:
            module = {"type": "flatten", "spec": spec}
            features += width(spec)
        stages.append(keyed(module, [spec["key"]], f"encoded_{i}"))
    encoded = [stage["out_keys"][0] for stage in stages]
    return [*stages, keyed({"type": "join"}, encoded, "features")], features


def memory(specs, draw, cell, size=5):
    (spec,) = specs
    gates = size * {"gru": 3, "lstm": 4}[cell]
    for side, features in [("ih", width(spec)), ("hh", size)]:
        draw(0, f"weight_{side}", gates, features)
        draw(0, f"bias_{side}", gates)
    keys = {"input": spec["key"], "output": "features", "state": "recurrent_state"}
    keys |= {"is_init": "is_init", "continues": "continues"}
    return [
        {"type": "recurrent", "cell": cell, "in": width(spec), "size": size, "keys": keys}
    ], size


STATE, MASK = leaf("observation", [3]), leaf("action_mask", [4], "bool")
MIXED = [leaf("arm.angles", [2], "float64"), leaf("gear", [], "int64"), leaf("lamps", [3], "uint8")]
MIXED += [leaf(dtype, [1], dtype) for dtype in ("bool", "int8", "int16", "int32")]
AWKWARD_KEYS = ["*/ oops /*", "a\\\n#error b", "??/", "é", "$p", "float", "Float", "value_0"]
CHOICE = {"kind": "categorical", "shape": [], "dtype": "int64", "counts": [4]}
ONE_HOT = CHOICE | {"kind": "one_hot", "shape": [4]}
PUSH = {"kind": "bounded", "shape": [2], "dtype": "float32", "low": [-1, 0.5], "high": [3, 0.75]}
HALF_OPEN = PUSH | {"low": [None, 0], "high": [0.25, None]}
LEVERS = {"kind": "multi_categorical", "shape": [3], "dtype": "int64", "counts": [3, 2, 4]}
LEVER_MASK = leaf("action_mask", [9], "bool")
DISCRETE = [CHOICE | {"key": "room"}, ONE_HOT | {"key": "tool"}, LEVERS | {"key": "levers"}]
GRIDS = [leaf("board", [2, 3], "int8"), leaf("cube", [2, 3, 2]), leaf("count", [], "uint8")]
PUSHING = {"type": "deterministic", "action": PUSH}
PULLING = {"type": "multi_categorical", "action": LEVERS}
# The head, the observations, the action, and a network's stages before the head, if it has any.
WRITTEN = {
    "masked": ({"type": "categorical", "one_hot": False}, [STATE, MASK], CHOICE),
    "masked_one_hot": ({"type": "q_value", "one_hot": True}, [MASK, STATE], ONE_HOT),
    "mixed_inputs": (PUSHING, MIXED, PUSH),
    "half_open": ({"type": "normal", "action": HALF_OPEN}, [STATE], HALF_OPEN),
    "awkward_keys": (PUSHING, [leaf(key, [1]) for key in AWKWARD_KEYS], PUSH),
    "multi_discrete": (PULLING, [STATE], LEVERS),
    "masked_multi_discrete": (PULLING, [STATE, LEVER_MASK], LEVERS),
    "discrete_inputs": (PUSHING, DISCRETE, PUSH, encoders),
    "any_rank": (PUSHING, GRIDS, PUSH, encoders),
    "gru": (PUSHING, [STATE], PUSH, partial(memory, cell="gru")),
    "lstm": (PUSHING, [STATE], PUSH, partial(memory, cell="lstm")),
    "conv_grey": (PUSHING, [leaf("eye", [9, 12], "uint8")], PUSH, partial(encoders, conv=FIRST)),
    "conv_floats": (PUSHING, [leaf("eye", [2, 3, 9, 12])], PUSH, partial(encoders, conv=FIRST)),
    "conv_channels_last": (
        PUSHING,
        [leaf("eye", [9, 12, 3], "uint8")],
        PUSH,
        partial(encoders, conv=LAST),
    ),
    "conv_stacked_among_others": (
        PUSHING,
        [STATE, leaf("eye", [2, 12, 9, 3], "uint8"), *DISCRETE],
        PUSH,
        partial(encoders, conv=LAST),
    ),
}


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc ^ 0xFFFFFFFF


def random_network(specs, outputs, front):
    """Returns the description and the weights of one layer, after the stages that `front` makes."""
    rng, tensors = np.random.default_rng(0), {}

    def draw(stage, name, *shape):
        deviation = math.prod(shape[1:]) ** -0.5 if shape[1:] else 0.1
        tensors[f"network.{stage}.{name}"] = rng.normal(0, deviation, shape)

    stages, features = front(specs, draw) if front else ([], sum(map(width, specs)))
    draw(len(stages), "0.weight", outputs, features)
    draw(len(stages), "0.bias", outputs)
    layer = {"type": "mlp", "sizes": [features, outputs], "activation": "tanh"}
    layer |= {"activate_last": False, "noisy": False}
    stages.append(keyed(layer, ["features"] if front else [s["key"] for s in specs], "output"))
    names = [str(i) for i in range(len(stages))]
    return {"type": "sequence", "names": names, "stages": stages}, tensors


def write_policy(path, head, observations, action, front=None):
    read = [spec for spec in observations if spec["key"] != "action_mask"]
    network, tensors = random_network(read, width(action), front)
    if "low" in action:
        tensors["low"] = [-np.inf if bound is None else bound for bound in action["low"]]
        tensors["high"] = [np.inf if bound is None else bound for bound in action["high"]]
    if head["type"] == "normal":
        tensors["log_std"] = [0, 0]
    keys = {"action": "action", "log_prob": "action_log_prob", "mask": "action_mask"}
    architecture = head | {"keys": keys, "network": network}
    specs = {"observation": observations, "action": action, "max_episode_steps": 0}
    metadata = {"format": "pt", "wick.kind": "policy", "wick.version": "1"}
    metadata |= {"wick.specs": json.dumps(specs), "wick.architecture": json.dumps(architecture)}
    metadata["wick.crc32c"] = "00000000"
    data = save({name: np.array(value, np.float32) for name, value in tensors.items()}, metadata)
    path.write_bytes(data.replace(b'"00000000"', b'"%08x"' % crc32c(data), 1))
