"""Trials on trained networks: a small one on handwritten digits, and the encoder of T5."""

from dataclasses import asdict
from pydoc_data.topics import topics
from typing import Any

import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn

from shallowbook.core._device import row_blocks
from shallowbook.core._linalg import product
from shallowbook.core._mlp import Adam
from shallowbook.core._random import permutation
from shallowbook.experiments._sweep import Row
from shallowbook.sparsity._report import sparsity_report

_TRAINING_IMAGES = 1200
_T5 = "google-t5/t5-small"
_PASSAGES, _HELD_OUT_PASSAGES, _TOKENS = 16, 4, 128


def digits_trial(
    *,
    penalty: float,
    width: int = 512,
    steps: int = 400,
    generator: torch.Generator,
    device: torch.device,
) -> Row:
    """Teach a network odd from even digits, with a `penalty` on its summed activations.

    The row has the held-out ``accuracy``, the fields and bounds of
    :func:`~shallowbook.sparsity_report`, the ``held_out_active`` count, the ``spread`` of the
    output, and each training image's ``counts``.
    """
    digits = load_digits()
    order = permutation(len(digits.data), generator=generator).numpy()
    x = torch.as_tensor(digits.data[order] / 16, dtype=torch.float32, device=device)
    odd = torch.as_tensor(digits.target[order] % 2, dtype=torch.float32, device=device)
    train, held_out = slice(_TRAINING_IMAGES), slice(_TRAINING_IMAGES, None)
    x = x - x[train].mean(dim=0)

    hidden, output = _layer(64, width, generator, device), _layer(width, 1, generator, device)
    parameters = [*hidden.parameters(), *output.parameters()]
    vector = nn.utils.parameters_to_vector(parameters)
    nn.utils.vector_to_parameters(vector, parameters)  # the layers become views of the vector
    adam = Adam(vector, weight_decay=0, decoupled=False)
    for _ in range(steps):
        adam.step(_gradient(hidden, output, x[train], odd[train], penalty), rate=3e-3)

    guesses = output(hidden(x[held_out]).relu())[:, 0] > 0
    return {
        "accuracy": (guesses == odd[held_out]).double().mean(),
        "counts": (hidden(x[train]) > 0).sum(dim=1),
        **_measure(hidden, output, x[train], x[held_out]),
    }


def t5_trial(*, generator: torch.Generator, device: torch.device) -> list[Row]:
    """Report on each ``layer`` of the encoder of google-t5/t5-small, which it downloads.

    The text is random passages of the reference manual that comes with Python. The columns are
    those of :func:`digits_trial`, without ``accuracy`` and ``counts``.
    """
    try:
        from transformers import AutoTokenizer, T5EncoderModel
    except ImportError as error:
        remedy = 'run pip install ".[t5]" in the book\'s source'
        raise ImportError(f"T5 needs transformers: {remedy}") from error

    tokenizer: Any = AutoTokenizer.from_pretrained(_T5)
    model: Any = T5EncoderModel.from_pretrained(_T5)
    text = " ".join(" ".join(sorted(set(topics.values()))).split())
    tokens = tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]
    passages = torch.tensor(tokens, device="cpu").unfold(0, _TOKENS, _TOKENS)
    chosen = permutation(len(passages), generator=generator)[:_PASSAGES]

    layers = [block.layer[-1].DenseReluDense for block in model.to(device).eval().encoder.block]
    seen: list[Tensor] = []
    for layer in layers:
        layer.register_forward_pre_hook(lambda _, arguments: seen.append(arguments[0]))
    with torch.no_grad():
        model(input_ids=passages[chosen].to(device))
        return [
            {
                "layer": index + 1,
                **_measure(layer.wi, layer.wo, x[_HELD_OUT_PASSAGES:], x[:_HELD_OUT_PASSAGES]),
            }
            for index, (layer, x) in enumerate(zip(layers, seen, strict=True))
        ]


def _gradient(hidden: nn.Linear, output: nn.Linear, x: Tensor, y: Tensor, penalty: float) -> Tensor:
    """Differentiate the mean of the logistic loss plus `penalty` times the summed activations.

    Written out, it works in place and in blocks that stay in the cache, which autograd cannot.
    """
    parts = []
    for rows in row_blocks(len(x), hidden.out_features, x.device, at_least=128):
        activations = product(x[rows], hidden.weight.T).add_(hidden.bias).relu_()
        errors = output(activations).sigmoid_().sub_(y[rows, None])
        outer = [(errors.T @ activations)[0], errors.sum(dim=0)]
        back = (errors * output.weight).add_(penalty).mul_(activations.sign_())
        parts.append(torch.cat([product(back.T, x[rows]).flatten(), back.sum(dim=0), *outer]))
    return torch.stack(parts).sum(dim=0) / len(x)


def _layer(
    inputs: int, outputs: int, generator: torch.Generator, device: torch.device
) -> nn.Linear:
    """Make a layer with PyTorch's default law, without touching the global generator."""
    layer = nn.Linear(inputs, outputs, device="meta")
    for name, blank in list(layer.named_parameters()):
        draws = torch.rand(blank.shape, generator=generator, device="cpu").to(device)
        setattr(layer, name, nn.Parameter((2 * draws - 1) / inputs**0.5, requires_grad=False))
    return layer


def _measure(hidden: nn.Linear, output: nn.Linear, x: Tensor, held_out: Tensor) -> Row:
    report = asdict(sparsity_report(hidden, output, x, device=x.device))
    bounds = report.pop("bounds")
    return {
        **report,
        **bounds,
        "held_out_active": (hidden(held_out) > 0).sum(dim=-1).max(),
        "spread": output(hidden(x).relu()).flatten(end_dim=-2).std(dim=0).max(),
    }
