"""The baseline that a practitioner would try first: a ReLU network trained by Adam."""

import torch
from torch import Tensor

from shallowbook.core._checks import check_integer

_CHECKPOINTS = 10


def mlp_path(
    x: Tensor,
    y: Tensor,
    x_test: Tensor,
    *,
    width: int,
    steps: int,
    learning_rate: float,
    weight_decay: float,
    generator: torch.Generator,
) -> Tensor:
    """Train one hidden ReLU layer on the squared error, and predict along the way.

    Training is full-batch Adam with a cosine-decayed learning rate, in the dtype of `x`, from
    the law of PyTorch's default initialisation. That law expects inputs whose coordinates have
    variance near one.

    Returns
    -------
    Tensor, shape (min(steps, 10), n_test)
        Predictions at evenly spaced times, the last at the end of training.
    """
    check_integer("width", width, minimum=1)
    check_integer("steps", steps, minimum=1)

    def initial(*shape: int, fan_in: int) -> Tensor:
        draws = torch.rand(shape, generator=generator, dtype=torch.float64, device="cpu")
        return ((2 * draws - 1) / fan_in**0.5).to(x).requires_grad_()

    dim = x.shape[1]
    hidden, hidden_bias = initial(dim, width, fan_in=dim), initial(width, fan_in=dim)
    output, output_bias = initial(width, fan_in=width), initial(1, fan_in=width)

    def network(inputs: Tensor) -> Tensor:
        return torch.addmm(hidden_bias, inputs, hidden).relu_() @ output + output_bias

    parameters = [hidden, hidden_bias, output, output_bias]
    optimizer = torch.optim.Adam(parameters, lr=learning_rate, weight_decay=weight_decay)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    checkpoints = {steps * part // _CHECKPOINTS for part in range(1, _CHECKPOINTS + 1)}
    predictions = []
    for step in range(1, steps + 1):
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(network(x), y).backward()
        optimizer.step()
        schedule.step()
        if step in checkpoints:
            with torch.no_grad():
                predictions.append(network(x_test))
    return torch.stack(predictions)
