"""The contract that every method keeps, and each loss on a case worked out independently."""

import inspect
import math
from dataclasses import replace

import pytest
import torch
from hydra.utils import get_class
from tiny_runs import tiny_fit, tiny_plan

from umauc_lightning.core.bags import Bags, Batch
from umauc_lightning.errors import InputError
from umauc_lightning.methods.base import Step, Task
from umauc_lightning.methods.catalogue import BUILT_IN, build_method
from umauc_lightning.methods.llp_vat import LLPVAT, LLPVATStar
from umauc_lightning.methods.supervised import Supervised
from umauc_lightning.methods.um_ssc import UmSSC, UmSSCStar
from umauc_lightning.methods.umauc_plus import UmAUCPlus
from umauc_lightning.networks.scorer import Scorer
from umauc_lightning.research.configs import plain_config
from umauc_lightning.training.datamodule import BagDataModule
from umauc_lightning.training.fit import fit

METHODS = sorted(BUILT_IN)


def trained(method, change=lambda simulation: simulation):
    return tiny_fit(method, change(tiny_plan().simulation)).scorer.heads.weight


@pytest.mark.parametrize("method", METHODS)
def test_hidden_truth_reaches_only_the_methods_that_declare_it(method):
    untouched = trained(method)
    other_priors = trained(method, lambda simulation: replace(simulation, true_priors=simulation.true_priors / 2))
    other_labels = trained(method, lambda simulation: replace(simulation, labels=simulation.labels.roll(1)))
    assert torch.equal(untouched, other_priors) == (method not in ("um_ssc", "llp_vat"))
    assert torch.equal(untouched, other_labels) == (method not in ("supervised", "dllp", "easy_llp", "counts"))


@pytest.mark.parametrize(("method", "priors"), [("um_ssc", None), ("supervised", None), ("umauc", [0.9, 0.5, 0.1])])
def test_a_method_is_refused_less_or_more_than_it_needs(method, priors):
    plan = tiny_plan()
    with pytest.raises(InputError, match=r"needs|does not use priors"):
        fit(plan.simulation.drawn, build_method(method), plan.architecture, plan.recipe, priors=priors)


@pytest.mark.parametrize("method", METHODS)
def test_the_yaml_and_the_class_agree_on_defaults(method):
    config = plain_config([f"method={method}"])["method"]
    parameters = inspect.signature(get_class(config["_target_"])).parameters
    defaults = {name: parameter.default for name, parameter in parameters.items()}
    assert type(build_method(method)) is get_class(config["_target_"])
    assert {name: tuple(config[name]) if name == "stages" else config[name] for name in defaults} == defaults


class Fixed(torch.nn.Module):
    """A linear scorer."""

    multiclass = False

    def __init__(self, *weights):
        super().__init__()
        self.weights = torch.tensor(weights, dtype=torch.float64)

    def logits(self, x):
        return (x @ self.weights)[:, None]


def loss_of(method, probabilities, bag, priors=None, ramped_weight=0.0, sizes=(1, 3)):
    x, bag = torch.tensor(probabilities, dtype=torch.float64).logit()[:, None], torch.tensor(bag)
    method.prepare(Task(torch.tensor(sizes), torch.tensor([1]), priors and torch.tensor(priors)))
    method.ramped_weight = torch.tensor(ramped_weight)
    return method.loss(Fixed(1.0), Batch(x, x, bag, (bag[:, None] == 0).double(), None), None).item()


def test_um_ssc_on_a_worked_case():
    # g = 0.8, π_D = 1/2: T ∝ (1/4·(0.4·0.8 + 0.05), 3/4·(−0.3·0.8 + 0.4)) = (0.0925, 0.12).
    assert loss_of(UmSSC(), [0.8], [0], [0.9, 0.2]) == pytest.approx(-math.log(0.0925 / 0.2125), rel=1e-5)
    # Starred, the priors are 1 and 0: T ∝ (1/4·0.4, 3/4·0.1).
    assert loss_of(UmSSCStar(), [0.8], [1]) == pytest.approx(-math.log(0.075 / 0.175), rel=1e-5)


def test_proportion_loss_on_a_worked_case():
    rows = [0.9, 0.5, 0.1, 0.3], [0, 0, 1, 1]  # The mean predictions are 0.7 and 0.2.
    expected = -(0.9 * math.log(0.7) + 0.1 * math.log(0.3) + 0.25 * math.log(0.2) + 0.75 * math.log(0.8)) / 2
    assert loss_of(LLPVAT(), *rows, [0.9, 0.25]) == pytest.approx(expected)
    assert loss_of(LLPVATStar(), *rows) == pytest.approx(-(math.log(0.7) + math.log(0.8)) / 2)


def test_vat_on_a_worked_case():
    x, scorer = torch.zeros(6, 2, dtype=torch.float64), Fixed(3.0, 4.0)
    step = LLPVAT(epsilon=10).adversarial_step(scorer, x, scorer.logits(x))
    torch.testing.assert_close(step.abs(), x + torch.tensor([6.0, 8.0]))  # A linear score changes along its weights.
    # From 1/2, a logit moved by ±ln 3 gives KL = ½ln(½/¾) + ½ln(½/¼), beside a proportion loss of ln 2.
    value = loss_of(LLPVATStar(epsilon=math.log(3)), [0.5, 0.5], [0, 1], ramped_weight=1.0)
    assert value == pytest.approx(math.log(2) + math.log(4 / 3) / 2)


def test_vat_ramps_up_and_leaves_batchnorm_statistics_to_the_clean_pass():
    plan, method = tiny_plan(), LLPVAT()
    scorer = Scorer(plan.architecture, (8, 8, 1), method.prepare(Task(torch.ones(2), torch.ones(1))))
    for index, expected in ((0, 0.5 * math.exp(-5)), (20, 0.5 * math.exp(-1.25)), (90, 0.5)):
        method.schedule(None, Step(index, 100))
        assert float(method.ramped_weight) == pytest.approx(expected)
    x = torch.randn(8, 1, 8, 8)
    method.loss(scorer, Batch(x, x, torch.arange(8) // 4, None, None), None)
    assert scorer.backbone.layers[2].num_batches_tracked == 1


def test_supervised_on_a_worked_case():
    assert loss_of(Supervised(), [0.8, 0.4], [0, 1]) == pytest.approx(-(math.log(0.8) + math.log(0.6)) / 2)


def test_umauc_plus_on_a_worked_case():
    # The priors start at 2/3 and 1/3, so with equal bags π̄ = 1/2 and the ratio is 0.8·4/3 + 0.2·2/3 = 1.2.
    assert loss_of(UmAUCPlus(), [0.8], [0], sizes=(1, 1)) == pytest.approx(-math.log(1.2), rel=1e-5)


def test_umauc_plus_teaches_the_network_the_posterior():
    method = UmAUCPlus()
    method.prepare(Task(torch.tensor([1, 1]), torch.tensor([1])))
    method.propagated = torch.tensor([9.0, math.log(2)])
    method.blend = torch.nn.Parameter(torch.tensor([0.5, 1.0, 0.0]))
    x, bag = torch.tensor([[math.log(4)]], dtype=torch.float64, requires_grad=True), torch.tensor([0])
    loss = method.loss(Fixed(1.0), Batch(x, x, bag, None, torch.tensor([1])), None)
    loss.backward()
    # The blend's odds are √4·2, which gives the ratio above. The bag doubles them, to a posterior of 8/9.
    assert loss.item() == pytest.approx(-math.log(1.2) - (8 * math.log(0.8) + math.log(0.2)) / 9, rel=1e-5)
    assert x.grad.item() == pytest.approx(0.8 - 8 / 9, rel=1e-5)


def test_umauc_plus_finds_the_priors_before_the_first_step():
    generator, priors = torch.Generator().manual_seed(0), torch.tensor([0.95, 0.85, 0.5])
    bag = torch.arange(3000) // 1000
    pictures = torch.randint(200, (2, 4, 4, 1), generator=generator)
    images = pictures[(torch.rand(3000, generator=generator) < priors[bag]).long()]
    bags = Bags.of_samples((images + torch.randint(56, images.shape, generator=generator)).byte(), bag)
    method = UmAUCPlus()
    method.prepare(Task(bags.sizes, torch.tensor([1]), bags=bags))
    torch.testing.assert_close(method.estimated_priors(), priors, atol=0.05, rtol=0)


def test_a_method_is_not_shown_the_held_out_images():
    data = BagDataModule(tiny_plan().simulation.drawn, val_share=0.1)
    assert len(data.held_out.source) > 20
    assert not torch.isin(data.held_out.source, data.task(UmAUCPlus()).bags.source).any()


def test_umauc_plus_ignores_neighbours_that_say_nothing():
    images = torch.randint(256, (600, 4, 4, 1), generator=torch.Generator().manual_seed(0), dtype=torch.uint8)
    bags, method = Bags.of_samples(images, torch.arange(600) // 300), UmAUCPlus()
    method.prepare(Task(bags.sizes, torch.tensor([1]), bags=bags))
    assert method.diagnostics() == pytest.approx({"highest_prior": 2 / 3, "lowest_prior": 1 / 3})
