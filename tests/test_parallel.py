"""Streams of work."""

import numpy  # noqa: F401
from threadpoolctl import ThreadpoolController

from retrieval.parallel import map_in_order


def test_streams_get_one_blas_thread_and_the_caller_keeps_its_own(request):
    blas = ThreadpoolController().select(threading_layer="pthreads")

    def threads(_=None):
        return min(library["num_threads"] for library in blas.info())

    request.addfinalizer(blas.limit(limits=3).restore_original_limits)
    for _ in range(2):
        assert list(map_in_order(threads, range(20), 2)) == [1] * 20
        assert threads() == 3
