"""What workloads/split.c and spin.c must come out as."""
from .figures import assert_share, samples_through

CHAINS = {
    ("sixty", "cycle", "main"): 0.6,
    ("thirty", "outer", "cycle", "main"): 0.3,
    ("ten", "inner", "outer", "cycle", "main"): 0.1,
}


def assert_split(answer):
    for chain, share in CHAINS.items():
        count = samples_through(answer, *chain)
        assert_share(count, answer["samples"], share)
        assert count == samples_through(answer, chain[0]), "some stacks have other callers"


def assert_hot_reaches_main(answer, at_least):
    hot = samples_through(answer, "hot")
    assert hot >= at_least
    assert samples_through(answer, "hot", "main") >= 0.99 * hot
