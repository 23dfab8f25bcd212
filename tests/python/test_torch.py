"""`tagloom.torch.CRF`, against pytorch-crf and PyTorch's gradient check."""

import pytest

torch = pytest.importorskip("torch", reason="./test.sh --all installs PyTorch")
torchcrf = pytest.importorskip("torchcrf")
CRF = pytest.importorskip("tagloom.torch").CRF


@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("reduction", ["none", "sum", "mean", "token_mean"])
def test_one_layer_equals_pytorch_crf(batch_first, reduction):
    torch.manual_seed(1)
    tested, reference = CRF(7, batch_first), torchcrf.CRF(7, batch_first)
    reference.transitions.data.normal_()[0, 1] = -10_000
    tested.load_state_dict(reference.state_dict())
    batch = (
        3 * torch.randn(40, 9, 7),
        torch.randint(2, 7, (40, 9)),
        torch.arange(9) <= torch.randint(9, (40, 1)),
    )
    emissions, tags, mask = batch if batch_first else (tensor.transpose(0, 1) for tensor in batch)
    emissions.requires_grad_()
    weights = torch.rand(40 if reduction == "none" else ())

    def results(crf):
        likelihood = crf(emissions, tags, mask=mask, reduction=reduction)
        return likelihood, torch.autograd.grad((likelihood * weights).sum(), [emissions, *crf.parameters()])

    torch.testing.assert_close(results(tested), results(reference), atol=1e-4, rtol=1e-4)
    assert tested.decode(emissions, mask.byte()) == reference.decode(emissions, mask)
    assert tested.decode(emissions) == reference.decode(emissions)


@pytest.mark.parametrize("coupling", ["multi-head", "factorial", "weighted", "cascaded", "joint"])
def test_gradcheck_with_masks_and_unknown_labels(coupling):
    torch.manual_seed(1)
    crf = CRF([2, 3, 2], coupling=coupling).double()
    mask = torch.tensor([[1, 1, 0], [1, 0, 0], [1, 1, 0]]).bool()
    tags = [torch.randint(-1, 2, (3, 3)), torch.randint(-1, 3, (3, 3)), None]
    emissions = [torch.randn(3, 3, size, dtype=torch.double, requires_grad=True) for size in crf.num_tags]
    names = [name for name, _ in crf.named_parameters()]
    parameters = [torch.randn_like(parameter, requires_grad=True) for parameter in crf.parameters()]

    def likelihoods(*inputs):
        values = dict(zip(names, inputs[3:], strict=True))
        return torch.func.functional_call(crf, values, (inputs[:3], tags, mask, "none"))

    assert torch.autograd.gradcheck(likelihoods, (*emissions, *parameters))
    torch.testing.assert_close(crf.marginals(emissions, mask)[1].sum(2), mask.double())
    assert [len(path) for path in crf.decode(emissions, mask)[2]] == [3, 2, 0]


def test_half_precision_and_bad_input():
    crf = CRF(3)
    emissions = torch.zeros(2, 1, 3, dtype=torch.bfloat16, requires_grad=True)
    crf.loss(emissions, torch.tensor([[0], [-100]])).backward()
    assert emissions.grad.dtype == torch.bfloat16 and emissions.grad[0, 0, 0] < 0
    for call in (
        lambda: CRF(0),
        lambda: crf.decode(torch.zeros(2, 1, 4)),
        lambda: crf(emissions, torch.zeros(2, 1).long(), reduction="max"),
    ):
        with pytest.raises(ValueError):
            call()
