#!/usr/bin/env python3
"""Runs the benchmarks, and rewrites the tables in docs/performance.md and the chart beside it.

The trained models in the folder that $CINTER_MODELS names join the workloads.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import median

import chart
import packages
import report_cells
import report_int8
import report_linear_scans
import report_loops
import report_scaling
import report_serving
import report_zoo
import zoo
from report_zoo import THREADS, pair
from runtimes import Case, turn
from workloads import WORKLOADS

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs/performance.md"
PEERS = {"onnxruntime": "ONNX Runtime", "openvino": "OpenVINO", "paddle": "Paddle"}
WAYS = {"bf16": "The best ISA", "widened": "Widened in registers"}


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] + ["---:"] * (len(header) - 1), *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def publish(section: str, text: str) -> None:
    print(text, end="\n\n", flush=True)
    start, end = f"<!-- {section} -->", f"<!-- end of {section} -->"
    page = re.sub(f"{start}.*{end}", f"{start}\n{text}\n{end}", PAGE.read_text(), flags=re.S)
    PAGE.write_text(page)


def times(values: Iterable[float]) -> str:
    return " / ".join(f"{value:,.{1 if value < 100 else 0}f}" for value in values)


class Microbenchmarks:
    """The medians of one run of the program, in which the benchmarks take turns."""

    def __init__(self, pattern: str, rounds: int, seconds: float) -> None:
        output = subprocess.check_output(
            [
                str(ROOT / "build/cinter_benchmarks"),
                f"--benchmark_filter={pattern}",
                f"--benchmark_repetitions={rounds}",
                f"--benchmark_min_time={seconds}",
                "--benchmark_enable_random_interleaving",
                "--benchmark_format=json",
            ]
        )
        self.us: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        self.rates: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        self.ns_per_row: dict[str, list[float]] = defaultdict(list)
        entries = [e for e in json.loads(output)["benchmarks"] if e["name"].endswith("_median")]
        for entry in sorted(entries, key=lambda e: e["family_index"]):
            group, case, who = entry["name"].split("/")[:3]
            self.us[f"{group}/{case}"][who].append(entry["real_time"])
            self.rates[f"{group}/{case}"][who].append(entry.get("flops", 0))
            self.ns_per_row[f"{group}/{case}"].append(entry.get("per_row", 0) * 1e9)

    def cases(self, *groups: str) -> list[str]:
        return [case for case in self.us if case.split("/")[0] in groups]


def ratios(above: list[float], below: list[float]) -> list[float]:
    return [a / b for a, b in zip(above, below, strict=False)]


def report_kernels(rounds: int, seconds: float) -> None:
    run = Microbenchmarks(
        "-^(chain|conv|crossover|threads|paced|ragged|denormals)/", rounds, seconds
    )
    peak = run.rates["peak/fma"]["cinter"]
    # The layers' times stand in the table of whole models.
    layers = []
    for case in run.cases("fc_mish", "gru"):
        shares = pair(ratios(run.rates[case]["cinter"], peak), ".0%")
        layers.append(
            [case, shares, pair(ratios(run.us[case]["onednn"], run.us[case]["cinter"]), ".2f")]
        )
    note = f"The measured peak is {pair((rate / 1e9 for rate in peak), '.0f')} GFLOP/s."
    publish(
        "layers", f"{table(['Layer', 'Share of peak', 'Speed-up over oneDNN'], layers)}\n\n{note}"
    )
    others = run.cases("elementwise", "reduce", "softmax", "math", "compile")
    publish(
        "kernels", table(["Case", "Time, us"], [[c, times(run.us[c]["cinter"])] for c in others])
    )
    cells = [
        [case, pair(ratios(run.rates[case]["gru"], run.rates[case]["minimal_gated_unit"]), ".2f")]
        for case in run.cases("cell")
    ]
    gains = [
        [case] + [pair(ratios(run.us[case]["f32"], run.us[case][way]), ".2f") for way in WAYS]
        for case in run.cases("precision")
    ]
    publish("bf16", table(["Speed-up over float32", *WAYS.values()], gains))
    publish("cells", table(["Hidden size", "Time per multiply-add, over the GRU's"], cells))


def report_crossover(rounds: int, seconds: float) -> None:
    run = Microbenchmarks("^crossover/", rounds, seconds)
    rows = []
    for case, us in run.us.items():
        better = [min(both) for both in zip(us["jit"], us["onednn"], strict=True)]
        rows.append(
            [case.split("/")[1], times(us["jit"]), times(us["onednn"])]
            + [pair(ratios(us["auto"], better), ".2f")]
        )
    header = ["Rows x inner x columns", "jit, us", "onednn, us", "auto over the better"]
    publish("crossover", table(header, rows))


def report_convolutions(rounds: int, seconds: float) -> None:
    rows = [
        [case.split("/")[1], times(us["cinter"]), pair(ratios(us["onednn"], us["cinter"]), ".2f")]
        for case, us in Microbenchmarks("^conv/", rounds, seconds).us.items()
    ]
    publish("convolutions", table(["Convolution", "Time, us", "Speed-up over oneDNN"], rows))


def report_chains(rounds: int, seconds: float) -> None:
    run = Microbenchmarks("^chain/", rounds, seconds)
    rows = []
    for case, us in run.us.items():
        short, long = us["500"][0] / 1000, us["5000"][0] / 1000
        rows.append([case.split("/")[1], times([short]), times([long]), f"{long / short:.1f}"])
    publish("chains", table(["Chain of", "500, ms", "5,000, ms", "Ratio"], rows))


def report_ragged(rounds: int, seconds: float) -> None:
    run = Microbenchmarks("^ragged/", rounds, seconds)
    rows = [
        [case.split("/")[1], *(times([each]) for each in ns), f"{max(ns) / min(ns):.2f}"]
        for case, ns in run.ns_per_row.items()
    ]
    counts = [f"{int(count):,}" for count in run.us[run.cases("ragged")[0]]]
    publish("ragged", table(["ns for a row, by sequences", *counts, "Spread"], rows))


def report_denormals(rounds: int, seconds: float) -> None:
    run = Microbenchmarks("^denormals/", rounds, seconds)
    rows = [[case.split("/")[1], *map(times, us.values())] for case, us in run.us.items()]
    publish("denormals", table(["us for a frame", "Live", "Decayed", "Decayed, flushed"], rows))


def model_row(case: Case, rounds: int, seconds: float) -> list[str]:
    peers = ["onnxruntime", "openvino"] if case.model.suffix == ".onnx" else ["paddle"]
    columns: dict[str, list[float]] = defaultdict(list)
    for threads in THREADS:
        taken: dict[str, list[float]] = defaultdict(list)
        for runtime in ["cinter", *peers, "c++"] * rounds:
            if figures := turn(runtime, case, threads, seconds):
                taken[runtime].append(figures["median_us"])
        for own in "cinter", "c++":
            columns[own].append(median(taken[own]))
        peers = [peer for peer in peers if taken[peer]]
        for peer in peers:
            columns[peer].append(median(ratios(taken[peer], taken["cinter"])))
    print(case.name, dict(columns), file=sys.stderr, flush=True)
    return [
        case.name,
        times(columns["cinter"]),
        times(columns["c++"]),
        *(pair(columns[peer], ".2f") for peer in PEERS),
        f"{figures['workspace_bytes'] / 1024:,.0f}",
        f"{figures['peak_mib']:.0f}",
    ]


def workload(name: str) -> Case:
    return Case(WORKLOADS[name]().save(ROOT / "build/workloads" / name) / "case.json")


def published() -> dict[Case, float]:
    """With the tolerance of each."""
    return {zoo.case_of(name, ROOT / "build/zoo"): x.tolerance for name, x in zoo.MODELS.items()}


def report_published(rounds: int, seconds: float) -> None:
    publish("zoo", table(report_zoo.SPEED, report_zoo.speed_rows(published(), rounds, seconds)))
    chart.draw(PAGE)


def report_blocks(rounds: int, seconds: float) -> None:
    cases = {workload(name): 1e-4 for name in WORKLOADS if name.startswith("block")}
    publish("blocks", table(report_zoo.SPEED, report_zoo.speed_rows(cases, rounds, seconds)))


def report_starts(rounds: int, _seconds: float) -> None:
    cases = list(published())
    if models := os.environ.get("CINTER_MODELS"):
        cases += map(Case, Path(models).glob("gtcrn/case.json"))
    publish("starts", table(report_zoo.START, (report_zoo.start_row(x, rounds) for x in cases)))


def report_tuning(rounds: int, seconds: float) -> None:
    rows = report_zoo.tuning_rows(list(published()), rounds, seconds)
    publish("tuning", table(report_zoo.TUNING, rows))


def report_lengths(_rounds: int, seconds: float) -> None:
    folder = ROOT / "build/workloads/lengths"
    publish("stft", table(report_scaling.STFT, report_scaling.stft_rows(folder, seconds)))
    rows = report_scaling.attention_rows(folder, seconds)
    publish("attention", table(report_scaling.ATTENTION, rows))


def report_models(rounds: int, seconds: float) -> None:
    files = [workload(name).file for name in WORKLOADS if not name.startswith("block")]
    if models := os.environ.get("CINTER_MODELS"):
        files += sorted(Path(models).glob("*/case*.json"))
    header = [
        "Model",
        "Time, us",
        "From C++, us",
        *PEERS.values(),
        "Workspace, KiB",
        "Peak memory, MiB",
    ]
    publish("models", table(header, [model_row(Case(file), rounds, seconds) for file in files]))
    chart.draw(PAGE)


def report_streams(rounds: int, seconds: float) -> None:
    cases = [workload("fc_mish_1x128x128")]
    if models := os.environ.get("CINTER_MODELS"):
        cases = [
            case
            for case in map(Case, sorted(Path(models).glob("*/case.json")))
            if "state" in case.spec
        ] + cases
    rows = [report_serving.streams_row(case, rounds, seconds) for case in cases]
    publish("streams", table(report_serving.STREAMS, rows))


def report_busy(rounds: int, seconds: float) -> None:
    cases = [
        workload(name) for name in ("gru_bi_h32", "lstm_h128", "gru_embed_h512", "gemm_ffn_128x768")
    ]
    cases += [zoo.case_of(name, ROOT / "build/zoo") for name in ("nakdimon", "ocr_rec")]
    rows = [report_serving.busy_row(case, rounds, seconds) for case in cases]
    publish("busy", table(report_serving.BUSY, rows))


def report_drop_in(rounds: int, _seconds: float) -> None:
    rows = [packages.row(name, rounds) for name in packages.PACKAGES]
    publish("packages", table(packages.HEADER, rows))


def report_8_bits(rounds: int, seconds: float) -> None:
    names = [name for name in WORKLOADS if name.startswith(("gru", "lstm", "fc_mlp", "gemm"))]
    files = [workload(name).file for name in names]
    if models := os.environ.get("CINTER_MODELS"):
        files += [file for file in Path(models).glob("*/case.json") if "lod" in Case(file).spec]
    rows = [report_int8.row(Case(file), rounds, seconds) for file in files]
    publish("int8", table(report_int8.HEADER, rows))


def report_onnx_loops(rounds: int, seconds: float) -> None:
    publish("loops", table(report_loops.HEADER, list(report_loops.rows(rounds, seconds))))


def report_python_cells(rounds: int, seconds: float) -> None:
    publish("python cells", table(report_cells.CELLS, report_cells.cell_rows(rounds, seconds)))


def report_training(rounds: int, seconds: float) -> None:
    publish("training", table(report_cells.TRAINING, report_cells.training_rows(rounds, seconds)))


def report_linear(rounds: int, seconds: float) -> None:
    rows = report_linear_scans.rows(rounds, seconds)
    publish("linear scans", table(report_linear_scans.HEADER, rows))


def main() -> None:
    parts = {
        "kernels": report_kernels,
        "crossover": report_crossover,
        "convolutions": report_convolutions,
        "chains": report_chains,
        "ragged": report_ragged,
        "denormals": report_denormals,
        "int8": report_8_bits,
        "loops": report_onnx_loops,
        "cells": report_python_cells,
        "training": report_training,
        "linear-scans": report_linear,
        "models": report_models,
        "streams": report_streams,
        "busy": report_busy,
        "packages": report_drop_in,
        "zoo": report_published,
        "blocks": report_blocks,
        "starts": report_starts,
        "tuning": report_tuning,
        "lengths": report_lengths,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append", help="default: all parts")
    parser.add_argument("--rounds", type=int, default=5, help="turns that each runtime takes")
    parser.add_argument("--seconds", type=float, default=0.2, help="the length of a turn")
    arguments = parser.parse_args()
    for name in arguments.only or parts:
        parts[name](arguments.rounds, arguments.seconds)


if __name__ == "__main__":
    main()
