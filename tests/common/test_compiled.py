import numba

from maskwright.common import compiled, waits


def test_compiling_our_own_code_is_announced_once(monkeypatch):
    monkeypatch.setattr(waits, "LISTENERS", [(said := []).append])
    compiled._say_once.cache_clear()
    for module, count in [("elsewhere", 0), (compiled.__name__, 1), (compiled.__name__, 1)]:

        def double(number):
            return 2 * number

        double.__module__ = module
        assert (numba.njit(double)(2), len(said)) == (4, count)
    assert "only the first time" in said[0]
