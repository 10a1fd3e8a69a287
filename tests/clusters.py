"""A Dask cluster of two worker processes on loopback."""

from contextlib import contextmanager


@contextmanager
def local_cluster():
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        memory_limit=0,
    ) as cluster:
        yield cluster
