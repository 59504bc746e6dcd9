"""Quantizes the pretrained all-MiniLM-L6-v2 for a KV260, as docs/transformers.md does, and measures the result.

    pip install huggingface_hub tokenizers
    python benchmarks/minilm.py [--simulate]

The sentences are drawn from Python's built-in help, and padded or cut to 32 tokens. `quantize` gets 256 of them. The
cosine is between the sentence vectors of `predict` and of the float model in ONNX Runtime, on 256 others. The search
runs in this process, so the CPU time and the peak memory are those of all of it. Set OMP_NUM_THREADS=1 for one thread.
"""

from __future__ import annotations

import argparse
import resource
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import hls4ml_q

REPOSITORY, TOKENS, SENTENCES, SIMULATED = "Xenova/all-MiniLM-L6-v2", 32, 256, 2
TARGET: dict[str, Any] = {"board": "kv260", "backend": "Verilog", "clock_period": 4}

Inputs = dict[str, np.ndarray]


def tokenized(sentences: list[str]) -> Inputs:
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.enable_truncation(TOKENS)
    tokenizer.enable_padding(length=TOKENS)
    encoded = tokenizer.encode_batch(sentences)
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    return {name: np.array([getattr(each, field) for each in encoded]) for name, field in fields.items()}


def sentence_vectors(states: np.ndarray, inputs: Inputs) -> np.ndarray:
    sums = (states * inputs["attention_mask"][..., None]).sum(axis=1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def measure(simulate: bool, scratch: Path) -> None:
    text = " ".join(" ".join(topics.values()).split())
    sentences = sorted({each for each in text.split(". ") if 40 < len(each) < 200})
    samples, unseen = (tokenized(sentences[first::5][:SENTENCES]) for first in (0, 2))
    path, start = hf_hub_download(REPOSITORY, "onnx/model.onnx"), time.process_time()
    with ThreadPoolExecutor(1) as executor:
        result = hls4ml_q.quantize(
            path,
            samples,
            max_loss=0.1,
            hls_config={"Model": {"TargetFPS": 300}},
            input_shape={name: [1, TOKENS] for name in samples},
            output_dir=scratch,
            executor=executor,
            **TARGET,
        )
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"quantize: {time.process_time() - start:.0f} CPU s, {gigabytes:.1f} GB, loss {result.after['Loss']:.3f}")
    for (kind, bits), count in sorted(Counter((layer["Kind"], layer["Bits"]) for layer in result.layers).items()):
        print(f"  {kind}, {bits} bits: {count} tensors")

    model = hls4ml_q.convert_from_onnx_model(result.model, scratch / "design", hls_config=result.hls_config, **TARGET)
    estimate = model.estimate()
    print(f"estimate: {estimate['FPS']:.0f} sentences/s, fits: {estimate['Fits']}")
    print("  " + ", ".join(f"{estimate[kind]:,} {kind}" for kind in estimate["Resources"]))

    floats = onnxruntime.InferenceSession(path).run(None, unseen)[0]
    cosines = (sentence_vectors(model.predict(unseen), unseen) * sentence_vectors(floats, unseen)).sum(axis=1)
    print(
        f"cosine on {len(cosines)} unseen sentences: mean {cosines.mean():.4f}, least {cosines.min():.4f}", flush=True
    )
    if simulate:
        some = {name: x[:SIMULATED] for name, x in unseen.items()}
        print(f"the RTL equals predict: {np.array_equal(model.simulate(some), model.predict(some))}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--simulate", action="store_true", help=f"also run {SIMULATED} sentences in Verilator")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(args.simulate, Path(scratch))


if __name__ == "__main__":
    main()
