#!/usr/bin/env python3
"""Compares cinter with ONNX Runtime on whole models, within 1e-4.

    pip install torch onnx onnxruntime huggingface_hub safetensors
    tests/peers/compare_onnx.py [minilm gru lstm resnet18]

It downloads two models from Hugging Face, so it is no part of CI. Each model runs at several sizes,
which must all share one compiled entry of the cache. $CINTER names the program; the default is
build/cinter.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import nn

TOLERANCE = 1e-4
CINTER = os.environ.get("CINTER", Path(__file__).parents[2] / "build/cinter")
random = np.random.default_rng(1)


def normal(*shape):
    return random.standard_normal(shape, dtype=np.float32)


def export(module, folder, example, open_axes):
    path = folder / "model.onnx"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module.eval(),
            (torch.from_numpy(example),),
            path,
            input_names=["x"],
            dynamic_axes={"x": open_axes},
            dynamo=False,
        )
    return path


def minilm(folder):
    def sentences(batch, length):
        mask = np.ones((batch, length), np.int64)
        mask[1:, length // 2 :] = 0
        ids = random.integers(1000, 30000, (batch, length))
        return {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}

    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    return path, [sentences(1, 7), sentences(3, 33), sentences(2, 128)]


class Tagger(nn.Module):
    def __init__(self, cell):
        super().__init__()
        self.layers = cell(40, 72, num_layers=2, bidirectional=True, batch_first=True)
        self.head = nn.Linear(144, 11)

    def forward(self, x):
        steps, state = self.layers(x)
        return self.head(steps).log_softmax(-1), self.head(steps[:, -1]), state


def tagger(cell, folder):
    torch.manual_seed(1)
    path = export(Tagger(cell), folder, normal(1, 5, 40), {0: "batch", 1: "time"})
    return path, [{"x": normal(*size, 40)} for size in ((1, 1), (3, 17), (2, 100))]


def conv(inputs, outputs, taps, stride):
    return nn.Conv2d(inputs, outputs, taps, stride, taps // 2, bias=False)


class Block(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = conv(inputs, outputs, 3, stride), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = conv(outputs, outputs, 3, 1), nn.BatchNorm2d(outputs)
        shortcut = [conv(inputs, outputs, 1, stride), nn.BatchNorm2d(outputs)]
        self.downsample = nn.Sequential(*(shortcut if stride > 1 else []))

    def forward(self, x):
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        return (y + self.downsample(x)).relu()


class ResNet18(nn.Module):
    """With the parameter names of timm's checkpoints."""

    def __init__(self):
        super().__init__()
        self.conv1, self.bn1 = conv(3, 64, 7, 2), nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(Block(max(width // 2, 64), width), Block(width, width))
            for width in (64, 128, 256, 512)
        )
        self.fc = nn.Linear(512, 1000)

    def forward(self, x):
        x = nn.functional.max_pool2d(self.bn1(self.conv1(x)).relu(), 3, 2, 1)
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(nn.functional.adaptive_avg_pool2d(x, 1).flatten(1))


def resnet18(folder):
    net = ResNet18()
    net.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    path = export(net, folder, normal(1, 3, 224, 224), {0: "batch"})
    return path, [{"x": normal(batch, 3, 224, 224)} for batch in (1, 3)]


MODELS = {
    "minilm": minilm,
    "gru": lambda folder: tagger(nn.GRU, folder),
    "lstm": lambda folder: tagger(nn.LSTM, folder),
    "resnet18": resnet18,
}


def run_cinter(model, inputs, outputs, folder):
    command = [CINTER, "run", model]
    for n, (name, value) in enumerate(inputs.items()):
        np.save(folder / f"in{n}.npy", value)
        command += ["--input", f"{name}={folder}/in{n}.npy"]
    for n, name in enumerate(outputs):
        command += ["--output", f"{name}={folder}/out{n}.npy"]
    subprocess.run(command, check=True, env={**os.environ, "CINTER_CACHE_DIR": folder / "cache"})
    return [np.load(folder / f"out{n}.npy") for n in range(len(outputs))]


def compare(name, folder):
    model, samples = MODELS[name](folder)
    peer = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    outputs = [output.name for output in peer.get_outputs()]
    passed = True
    for inputs in samples:
        pairs = zip(run_cinter(model, inputs, outputs, folder), peer.run(None, inputs), strict=True)
        error = np.max([np.abs(a - b).max() if a.shape == b.shape else np.inf for a, b in pairs])
        entries = sum(file.is_file() for file in (folder / "cache").rglob("*"))
        ok = bool(error <= TOLERANCE) and entries == 1
        shape = next(iter(inputs.values())).shape
        verdict = "ok" if ok else "FAILED"
        print(f"{name} {shape}: largest error {error:.1e}, {entries} compiled: {verdict}")
        passed &= ok
    return passed


def main():
    results = []
    for name in sys.argv[1:] or MODELS:
        with tempfile.TemporaryDirectory() as folder:
            results.append(compare(name, Path(folder)))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
