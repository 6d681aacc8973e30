"""The choice among a study's trials."""

from dat_bench.results.studies import choose


def test_the_default_stays_unless_beaten_by_a_standard_error():
    # At 50% on 2,500 samples the error is one point.
    assert choose({0: [49.1], 1: [50]}, 2500, 10).trial == 0
    assert choose({0: [48.9], 1: [50], 2: [49.9]}, 2500, 10).trial == 1
    assert choose({0: [49.1] * 4, 1: [49, 51, 50, 50]}, 2500, 10).trial == 1
    assert choose({0: [40, 40], 1: [90, None]}, 2500, 10).trial == 0
    assert choose({0: [None], 1: [30]}, 2500, 10).trial == 1


def test_heavy_noise_makes_a_split_too_small():
    # A perfect network agrees with a fifth of the labels at sym 0.8.
    heavy, mild = (choose({0: [agreement]}, 1000, 10) for agreement in (20, 80))
    assert (round(heavy.clean_error), heavy.too_small) == (11, True)
    assert (round(mild.clean_error), mild.too_small) == (2, False)
