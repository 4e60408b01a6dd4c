"""Times eager PyTorch on the networks that Tenon was timed on, and compares the two.

It reads the table that the Java program GpuCheck writes, with a row for each network, batch size
and precision. Both sides keep the input and the result on the GPU, and wait for it after each run.
"""

import argparse
import csv
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch.nn import functional

Layer = Callable[[torch.Tensor], torch.Tensor]
Workload = tuple[Layer, torch.Tensor]

WARM_UPS = 3
FEWEST_RUNS = 3
SECONDS = 2


def noise(deviation: float, *shape: int) -> torch.Tensor:
    """Uniform noise, as on Tenon's side, since the data affects a GPU's power draw and clock."""
    return (2 * torch.rand(shape) - 1) * deviation * 3**0.5


def dense(inputs: int, outputs: int) -> Layer:
    weights, bias = noise(inputs**-0.5, outputs, inputs), noise(0.1, outputs)
    return lambda x: functional.linear(x, weights, bias)


def convolution(inputs: int, outputs: int, size: int, stride: int) -> Layer:
    weights = noise((size * size * inputs) ** -0.5, outputs, inputs, size, size)
    weights, bias = weights.contiguous(memory_format=torch.channels_last), noise(0.1, outputs)
    return lambda x: functional.conv2d(x, weights, bias, stride, size // 2)


def chain(layers: list[Layer]) -> Layer:
    def run(x: torch.Tensor) -> torch.Tensor:
        for layer in layers:
            x = layer(x)
        return x

    return run


def matmul(_batch: int, side: int, _width: int) -> Workload:
    weights = noise(1, side, side)
    return lambda x: x @ weights, noise(1, side, side)


def bottleneck(inputs: int, width: int, stride: int) -> Layer:
    shortcut = chain([] if inputs == 4 * width else [convolution(inputs, 4 * width, 1, stride)])
    narrow, spatial = convolution(inputs, width, 1, 1), convolution(width, width, 3, stride)
    widen = convolution(width, 4 * width, 1, 1)
    return lambda x: widen(spatial(narrow(x).relu_()).relu_()).add_(shortcut(x)).relu_()


def resnet50(batch: int, side: int, width: int) -> Workload:
    layers = [convolution(3, width, 7, 2), lambda x: functional.max_pool2d(x.relu_(), 3, 2, 1)]
    channels = width
    # ResNet-50 has four stages, with so many bottleneck blocks each.
    for stage, blocks in enumerate([3, 4, 6, 3]):
        for block in range(blocks):
            layers.append(bottleneck(channels, width << stage, 2 if stage and not block else 1))
            channels = 4 * width << stage
    layers += [lambda x: x.mean((2, 3)), dense(channels, 1000)]
    image = noise(1, batch, 3, side, side).contiguous(memory_format=torch.channels_last)
    return chain(layers), image


def layer_norm(width: int) -> Layer:
    gain, bias = 1 + noise(0.1, width), noise(0.1, width)
    return lambda x: functional.layer_norm(x, (width,), gain, bias, 1e-12)


def encoder(width: int) -> Layer:
    projections, merge = [dense(width, width) for _ in range(3)], dense(width, width)
    feed_forward = chain([dense(width, 4 * width), functional.gelu, dense(4 * width, width)])
    first_norm, second_norm = layer_norm(width), layer_norm(width)

    def run(x: torch.Tensor) -> torch.Tensor:
        q, k, v = (project(x).unflatten(2, (12, -1)).transpose(1, 2) for project in projections)
        mixed = functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        x = first_norm(merge(mixed) + x)
        return second_norm(feed_forward(x) + x)

    return run


def minilm(batch: int, length: int, width: int) -> Workload:
    # MiniLM-L6 has a vocabulary of 30,522 tokens, and 6 layers with 12 heads each.
    table, positions = noise(1, 30522, width), noise(1, length, width)
    layers = [lambda tokens: functional.embedding(tokens, table) + positions, layer_norm(width)]
    layers += [encoder(width) for _ in range(6)]
    return chain([*layers, lambda x: x.mean(1)]), torch.randint(len(table), (batch, length))


NETWORKS = {"matmul": matmul, "resnet50": resnet50, "minilm": minilm}


def median_millis(network: Layer, x: torch.Tensor) -> float:
    def run() -> float:
        start = time.perf_counter()
        network(x)
        if x.is_cuda:
            torch.cuda.synchronize()
        return time.perf_counter() - start

    for _ in range(WARM_UPS):
        run()
    times: list[float] = []
    end = time.perf_counter() + SECONDS
    while len(times) < FEWEST_RUNS or time.perf_counter() < end:
        times.append(run())
    return 1000 * statistics.median(times)


def target(network: str, batch: int) -> float:
    """The most that Tenon's time may be on an H100, as a multiple of PyTorch's."""
    if network == "matmul":
        return 1 / 0.95
    return 1 if batch == 1 else 1.3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    rows = csv.DictReader(parser.parse_args().table.read_text().splitlines(), delimiter="\t")
    has_gpu = torch.cuda.is_available()
    place = torch.cuda.get_device_name() if has_gpu else "the CPU, so no target applies"
    print(f"PyTorch {torch.__version__} on {place}")
    print("network\tbatch\tprecision\tTenon ms\tPyTorch ms\tratio\ttarget")
    torch.backends.cudnn.benchmark = True
    for row in rows:
        name, batch, precision = row["network"], int(row["batch"]), row["precision"]
        torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
        torch.backends.cudnn.allow_tf32 = precision == "tf32"
        with torch.device("cuda" if has_gpu else "cpu"):
            workload = NETWORKS[name](batch, int(row["size"]), int(row["width"]))
        rounding = torch.autocast(
            "cuda" if has_gpu else "cpu", torch.bfloat16, precision == "bfloat16"
        )
        with torch.inference_mode(), rounding:
            ours, theirs = float(row["ms"]), median_millis(*workload)
        ratio, most = ours / theirs, target(name, batch)
        verdict = f"{most:.2f} {'met' if ratio <= most else 'MISSED'}" if has_gpu else "-"
        print(f"{name}\t{batch}\t{precision}\t{ours:.3f}\t{theirs:.3f}\t{ratio:.2f}\t{verdict}")


if __name__ == "__main__":
    main()
