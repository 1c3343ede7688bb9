import math

import numpy as np
import pytest
from scipy import stats

from noma_emulator import load_scenario
from noma_emulator.aloha.frame.batch import Batch
from noma_host import draws


def fades(frames, devices=4000, **settings):
    """Each frame's gain over its mean, as [frame, device], and the batch."""
    batch, rows = Batch(load_scenario(agent="aloha", p=1, devices=devices, **settings)), []
    for frame in range(frames):
        batch.advance(frame + 1)
        rows.append(batch.radio.gains / batch.population.mean_gains)
    return np.array(rows), batch


def test_keys_follow_splitmix64():
    outputs = draws.child_key(np.uint64(1234567), np.arange(3, dtype=np.uint64))
    assert outputs.tolist() == [6457827717110365317, 3203168211198807973, 9817491932198370423]


def test_our_logarithm_and_sine_agree_with_the_math_module():
    keys = draws.run_keys(1, range(20_000))
    expected = -np.log(draws.uniform(keys, 5, 0))
    assert draws.exponential(keys, 5, 0) == pytest.approx(expected, rel=1e-10)
    for index in range(200):
        with np.errstate(over="ignore"):
            real, imaginary = draws.complex_gaussian(keys[index], 5, 0)
            angle = 2 * math.pi * (draws.uniform(keys[index], 5, 1) - 0.5)
        assert complex(real, imaginary) == pytest.approx(
            math.sqrt(expected[index]) * np.exp(1j * angle), abs=1e-4
        )


def test_devices_are_spread_evenly_over_the_ring_with_a_power_law_gain():
    ring = {"inner_radius": 0.2, "outer_radius": 0.7}
    _, batch = fades(1, edge_snr_db=10, path_loss_exponent=3.5, **ring)
    distances, angles, gains = batch.population.places
    assert stats.kstest(distances**2, stats.uniform(0.04, 0.45).cdf).pvalue > 0.001
    assert stats.kstest(angles, stats.uniform(0, 2 * math.pi).cdf).pvalue > 0.001
    assert gains == pytest.approx(10 * distances**-3.5)


def test_shadowing_is_log_normal():
    population = fades(1, shadowing_db=8)[1].population
    extra_db = 10 * np.log10(population.mean_gains * population.distances**3)
    assert stats.kstest(extra_db, stats.norm(0, 8).cdf).pvalue > 0.001


def test_without_fading_a_gain_is_its_mean():
    assert (fades(3, fading="none")[0] == 1).all()


@pytest.mark.parametrize("correlation", [0, 0.5, 0.95])
def test_rayleigh_power_is_exponential_and_correlated_as_the_amplitude_squared(correlation):
    powers, _ = fades(40, fading_correlation=correlation)
    for frame in (0, 39):
        assert stats.kstest(powers[frame], "expon").pvalue > 0.001
    for lag in (1, 3):
        measured = np.corrcoef(powers[lag:].ravel(), powers[:-lag].ravel())[0, 1]
        assert measured == pytest.approx(correlation ** (2 * lag), abs=0.015)


@pytest.mark.parametrize("k", [0.5, 10])
def test_rician_amplitude_follows_rices_distribution(k):
    powers, _ = fades(5, fading="rician", rician_k=k, fading_correlation=0.7)
    rice = stats.rice(math.sqrt(2 * k), scale=math.sqrt(0.5 / (k + 1)))
    assert stats.kstest(np.sqrt(powers[-1]), rice.cdf).pvalue > 0.001


def test_each_device_keeps_its_own_log_normal_gain_in_each_slot():
    scenario = load_scenario(agent="aloha", p=1, devices=500, fading="none", slot_spread_db=6)
    batch, seen = Batch(scenario), {}
    for frame in range(40):
        batch.advance(frame + 1)
        factors = batch.radio.gains / batch.population.mean_gains
        for device, (action, factor) in enumerate(zip(batch.awake.actions, factors, strict=True)):
            assert seen.setdefault((device, (action - 1) // 3), factor) == factor
    assert stats.kstest(10 * np.log10(list(seen.values())), stats.norm(0, 6).cdf).pvalue > 0.001
