import multiprocessing
import weakref

import numpy as np
import pytest

from hfcore.model.lru_cache import LruCache


def test_a_cache_that_is_dropped_frees_its_items():
    cache = LruCache(4)
    item = weakref.ref(cache.put("scan", np.zeros(3)))
    del cache
    assert item() is None


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_starts_with_an_empty_cache():
    cache = LruCache(4)
    cache.put("scan", 1)
    context = multiprocessing.get_context("fork")
    seen = context.SimpleQueue()
    child = context.Process(target=lambda: seen.put(cache.values()))
    child.start()
    child.join()
    assert (seen.get(), cache.values()) == ([], [1])
