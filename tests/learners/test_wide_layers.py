"""The compiled products equal torch's, and a run's bits do not depend on its companions."""

import pytest

torch = pytest.importorskip("torch", reason="networks need the extra torch")

from learners.networks import wide_layers  # noqa: E402


@pytest.mark.parametrize("seed", range(8))
def test_both_products_equal_torchs(seed):
    torch.manual_seed(seed)
    n_rows, n_outputs, n_inputs = (4 * int(torch.randint(1, most, ())) for most in (8, 8, 90))
    matrices = torch.randn(7, n_outputs, n_inputs)
    biases = torch.randn(7, 1, n_outputs)
    x = torch.randn(7, n_rows, n_inputs)
    steps = torch.randn(7, n_rows, n_outputs)

    outputs = wide_layers.outputs_of(matrices, biases, x)
    torch.testing.assert_close(outputs, torch.baddbmm(biases, x, matrices.mT), atol=1e-4, rtol=1e-4)
    assert torch.equal(outputs[3:4], wide_layers.outputs_of(matrices[3:4].clone(), biases[3:4], x[3:4].clone()))

    together = matrices.clone()
    alone = matrices[3:4].clone()
    wide_layers.descend(together, steps, x)
    wide_layers.descend(alone, steps[3:4].clone(), x[3:4].clone())
    torch.testing.assert_close(together, matrices - steps.mT @ x, atol=1e-4, rtol=1e-4)
    assert torch.equal(together[3:4], alone)


def test_a_network_learns_the_same_with_them_as_without(monkeypatch):
    from learners.networks import DERPlusPlus
    from sweeps.training.building.isolation import torch_threads

    torch.manual_seed(0)
    X = torch.randn(90, 301).numpy()
    y = torch.randint(3, (90,)).numpy()
    scores = []
    for is_used in (False, True):
        monkeypatch.setattr(wide_layers, "_is_amd_with_avx512", lambda is_used=is_used: is_used)
        method = DERPlusPlus(hidden=[258, 6], optimizer="sgd", learning_rate=0.05, minibatch=7, random_state=0)
        with torch_threads(1):
            scores.append(torch.tensor(method.fit(X, y).decision_function(X)))
    torch.testing.assert_close(*scores, atol=1e-3, rtol=1e-3)
