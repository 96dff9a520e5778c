"""Where the cases' files are, and how they are written and read."""

import json
from pathlib import Path

import safetensors.torch

from reference.case import Options, Tensors

DATA = Path(__file__).resolve().parents[2] / "tests/data"


def path_of(name: str, folder: Path | None) -> Path:
    """The case's file in `folder`, or else among the committed ones."""
    file = f"{name}.safetensors"
    if folder is not None:
        return folder / file
    peer = DATA / "peers" / file
    return peer if peer.exists() else DATA / "reference" / file


def save(path: Path, options: Options, tensors: Tensors) -> None:
    tensors = {key: value.detach().contiguous().clone() for key, value in tensors.items()}
    for key, value in tensors.items():
        if not value.isfinite().all():
            raise ValueError(f"{key} of {path.stem} is not finite.")
    contents = safetensors.torch.save(tensors, {"options": json.dumps(options)})
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.write(contents)


def load(path: Path) -> tuple[Options, Tensors]:
    with safetensors.safe_open(path, "pt") as file:
        options = json.loads((file.metadata() or {}).get("options", "{}"))
    return options, safetensors.torch.load_file(path)
