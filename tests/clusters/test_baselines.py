import numpy as np
import pytest
import torch
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score

from shallowbook.clusters import boolean_target, cluster_features, clustered_model
from shallowbook.clusters._adam import Layers, adam_path, default_start
from shallowbook.clusters._baselines import BASELINES, Task, kernel_ridge, logistic
from shallowbook.core import make_generator, normal


@pytest.fixture
def task():
    rng = make_generator(0)
    x = normal(60, 50, generator=rng)
    labels = x[:, :3].argmax(dim=1)
    return Task(x[:40], labels[:40], 3, x[40:], labels[40:], 10)


def test_logistic_regression_is_scikit_learns(task):
    logits = list(logistic(task, None))[2]  # a ridge of 0.1
    oracle = LogisticRegression(C=1 / (0.1 * 40), tol=1e-8).fit(task.x, task.labels)
    np.testing.assert_allclose(logits.softmax(dim=1), oracle.predict_proba(task.queries), atol=2e-3)


def test_kernel_ridge_is_scikit_learns(task):
    outputs = list(kernel_ridge(task, None))[12]  # a bandwidth of 1 and a ridge of 0.1
    y = np.eye(3)[task.labels]
    gamma = 1 / float(torch.cdist(task.x, task.x).square().mean())
    oracle = KernelRidge(alpha=0.1, kernel="rbf", gamma=gamma).fit(task.x, y - y.mean(axis=0))
    np.testing.assert_allclose(outputs + 1 / 3, oracle.predict(task.queries) + y.mean(axis=0))


def test_adam_on_stacked_runs_follows_autograd_on_each(task):
    rng, x = make_generator(1), torch.stack([task.x, task.x.flip(0)]).float()
    starts = [default_start(x, classes=3, generator=rng) for _ in x]
    stacked = Layers(*map(torch.stack, zip(*starts, strict=True)))
    (logits,) = adam_path(x, task.labels.expand(2, -1), x, stacked, stops=(10,))

    def network(inputs, neurons, weights, intercept):
        return torch.relu(inputs @ neurons[:-1] + neurons[-1]) @ weights.T + intercept.T

    for run, start in enumerate(starts):
        layers = [part.detach().clone().requires_grad_() for part in start]
        optimizer = torch.optim.Adam(layers, lr=0.003)
        for _ in range(10):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(network(x[run], *layers), task.labels).backward()
            optimizer.step()
        torch.testing.assert_close(logits[run], network(x[run], *layers), atol=1e-4, rtol=0)


def test_tuning_looks_at_the_validation_queries_alone(task):
    right = torch.eye(3)[task.answers]
    good_on_validation = torch.cat([right[:10], -right[10:]])
    good_on_test = torch.cat([-right[:1], right[1:]])
    assert task.tuned_error(iter([good_on_test, good_on_validation])) == 1


@pytest.mark.parametrize("name", BASELINES)
def test_each_baseline_learns_an_easy_task(name):
    rng = make_generator(0)
    s, x = clustered_model([10] * 3, snr=2, generator=rng).sample(400, generator=rng)
    labels = (boolean_target("majority")(s) > 0).long()
    task = Task(x[:100], labels[:100], 2, x[100:], labels[100:], 100)
    assert task.tuned_error(BASELINES[name](task, rng)) < 0.05


def test_clustering_recovers_the_clusters_and_their_signs():
    rng = make_generator(0)
    model = clustered_model([10, 20, 30], snr=1, generator=rng)
    _, x = model.sample(300, generator=rng)
    x = torch.cat([x, x.new_full((300, 1), 0.1)], dim=1)
    cluster, correlation = cluster_features(x, clusters=3, generator=rng)
    assert adjusted_rand_score(model.loadings.abs().argmax(dim=1), cluster[:60]) == 1
    agreement = correlation[:60].sign() @ model.loadings.sign()
    assert agreement.abs().tolist() == [10, 20, 30]
    assert correlation[60] == 0
    with pytest.raises(ValueError, match="60 varying columns"):
        cluster_features(x, clusters=61, generator=rng)
