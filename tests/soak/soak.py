"""16 threads search one Table while another process appends, deletes and indexes.

Every answer must be right for a snapshot that was the newest during its call, and resident memory
must stop growing once the cache is full. On S3 both processes also share a disk cache, which must
stay within its bound.
"""

import argparse
import contextlib
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
from history import COMMITS_PER_SECOND, KINDS, History

import lakesift

sys.path.append(str(Path(__file__).resolve().parents[1] / "python"))
from minio_server import Minio

THREADS = 16
K = 10
CACHE_BYTES = 32 << 20  # Small, so that it is full, and evicting, for most of the run.
S3_CACHE_BYTES = 8 << 20  # Smaller still, so that reads go on reaching the disk cache.
DISK_CACHE_BYTES = 4 << 20
SHORTEST_RUN_TO_JUDGE_MEMORY = 120
ALLOWED_GROWTH = 0.1
PASSING_THREADS = 2  # Such as one that loads in the background.
EVERY = 1_000_000
EXACT_WAYS = [{"exact": True}, {"nprobe": EVERY, "refine": EVERY}, {"use_indexes": False}]
WAYS = [{}, {}, {"nprobe": 2}, *EXACT_WAYS]


class Searcher:
    """One thread's searches."""

    def __init__(self, history, table, seed):
        self._history, self._table = history, table
        self._random = np.random.default_rng(seed)
        self.searches = self.default_searches = self.recall_sum = 0
        self.snapshots = set()

    def run(self, stop):
        while not stop.is_set():
            self._search_once()
            self.searches += 1

    def _draw_filter(self):
        """As SQL, and as a mask over all ids."""
        kind, price = self._history.kind, self._history.price
        one, bound = self._random.integers(len(KINDS)), self._random.integers(1000)
        return [
            lambda: (None, True),
            lambda: (f"kind = '{KINDS[one]}'", kind == one),
            lambda: (f"price < {bound}", price < bound),
            lambda: (
                f"price = {bound} AND kind <> '{KINDS[one]}'",
                (price == bound) & (kind != one),
            ),
            lambda: (f"kind LIKE '%{one}' OR price >= 990", (kind == one) | (price >= 990)),
        ][self._random.integers(5)]()

    def _search_once(self):
        query = self._history.vectors[self._random.integers(len(self._history.vectors))]
        sql, passes = self._draw_filter()
        way = self._random.choice(WAYS)
        table, where = self._table, sql
        first = table.snapshot_id
        last = None
        if (pinning := self._random.integers(4)) == 0:
            table = table.pin()
            first = last = table.snapshot_id
        elif pinning == 1:
            where = table.prepare(sql)
            first = last = where.snapshot_id
        found = table.search(query, K, where=where, select=["id", "price", "_distance"], **way)
        last = last or table.snapshot_id
        for snapshot in range(first, last + 1):
            allowed = self._history.live(snapshot) & passes
            recall = self._recall(found, query, allowed, way in EXACT_WAYS)
            if recall is not None:
                self.snapshots.add(snapshot)
                self.default_searches += not way
                self.recall_sum += 0 if way else recall
                return
        raise AssertionError(f"wrong for snapshots {first} to {last}: {query} {sql} {way}\n{found}")

    def _recall(self, found, query, allowed, is_exact):
        """None if the answer is wrong. Ids ascend as row ids do, so they break ties alike."""
        ids, candidates = found["id"].to_numpy(), np.flatnonzero(allowed)
        if len(set(ids)) != min(K, len(candidates)) or not allowed[ids].all():
            return None

        def ranks(rows):
            differences = self._history.vectors[rows] - query
            distances = np.einsum("ij,ij->i", differences, differences)
            return distances, distances.astype(np.int64) << 32 | rows

        distances, ranked = ranks(ids)
        best = np.sort(ranks(candidates)[1])[:K]
        is_right = (
            np.array_equal(found["_distance"], distances)
            and np.array_equal(found["price"], self._history.price[ids])
            and np.array_equal(ranked, best if is_exact else np.unique(ranked))
        )
        return (np.isin(best, ranked).mean() if len(best) else 1.0) if is_right else None


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def watch(seconds, table, searchers, running, writer):
    """Prints the progress, and returns the resident memory at each second with a full pool.

    On S3 the pool gains a thread and a connection for each request in flight, up to a limit.
    """
    memory, most_threads = [], 0
    print("seconds  searches  commits  threads  resident MB")
    for second in range(1, seconds + 1):
        if wait(running, 1, FIRST_EXCEPTION).done or writer.poll():
            break
        threads = len(os.listdir("/proc/self/task"))
        if threads > most_threads + PASSING_THREADS:
            memory, most_threads = [], threads
        memory.append(resident_megabytes())
        assert lakesift.stats()["disk_cache_bytes"] <= DISK_CACHE_BYTES
        if second % max(1, seconds // 10) == 0:
            searches, commits = sum(each.searches for each in searchers), table.snapshot_id - 1
            counts = f"{second:7}  {searches:8}  {commits:7}  {threads:7}"
            print(f"{counts}  {memory[-1]:11.0f}", flush=True)
    return memory


def check_flat(memory):
    fifth = len(memory) // 5
    early, late = statistics.median(memory[fifth : 2 * fifth]), statistics.median(memory[-fifth:])
    print(f"Median resident memory: {early:.0f} MB in the second fifth, {late:.0f} MB in the last.")
    assert late <= early * (1 + ALLOWED_GROWTH), "memory grows"


def soak(path, seconds):
    commits = COMMITS_PER_SECOND * seconds
    history = History(commits)
    table = lakesift.create(path, history.rows_added_by(1))
    searchers = [Searcher(history, table, seed) for seed in range(THREADS)]
    stop = threading.Event()
    command = [sys.executable, Path(__file__).with_name("history.py"), path, str(commits)]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE) as writer,
        ThreadPoolExecutor(THREADS) as pool,
    ):
        running = [pool.submit(searcher.run, stop) for searcher in searchers]
        try:
            memory = watch(seconds, table, searchers, running, writer)
            # However slow the machine, each kind of change is met.
            while table.snapshot_id < 7 and not writer.poll() and not wait(running, 0.1).done:
                pass
        finally:
            stop.set()
        for thread in running:
            thread.result()
    assert writer.returncode == 0, "the writer failed"
    snapshots = set().union(*(each.snapshots for each in searchers))
    recall = sum(each.recall_sum for each in searchers)
    recall /= sum(each.default_searches for each in searchers)
    print(
        f"All {sum(each.searches for each in searchers)} answers were right, on {len(snapshots)} "
        f"snapshots. Those by default settings had a mean recall of {recall:.3f}."
    )
    assert len(snapshots) > 1
    assert recall >= 0.95
    assert table.check(queries=0).sound
    if seconds >= SHORTEST_RUN_TO_JUDGE_MEMORY:
        assert len(memory) >= seconds / 3, "threads were still being added: run for longer"
        check_flat(memory)


def soak_locally(folder, seconds):
    lakesift.configure(cache_bytes=CACHE_BYTES, cache_dir="")
    soak(folder / "table", seconds)


def soak_on_s3(folder, seconds):
    cache_dir = folder / "cache"
    lakesift.configure(
        cache_bytes=S3_CACHE_BYTES, cache_dir=cache_dir, cache_dir_bytes=DISK_CACHE_BYTES
    )
    with Minio(folder / "minio") as minio:
        os.environ.update(minio.env)
        os.environ["LAKESIFT_CACHE_DIR"] = str(cache_dir)
        os.environ["LAKESIFT_CACHE_DIR_BYTES"] = str(DISK_CACHE_BYTES)
        soak(minio.new_uri(), seconds)
    stats = lakesift.stats()
    kept = 0
    for file in cache_dir.rglob("*"):
        with contextlib.suppress(FileNotFoundError):  # A background load may still be evicting.
            kept += file.stat().st_size
    print(
        f"{stats['requests']} requests downloaded {stats['bytes_downloaded'] / 1e6:.0f} MB. The "
        f"disk cache served {stats['disk_cache_hits']} reads, and holds {kept / 1e6:.1f} MB."
    )
    assert 0 < kept <= DISK_CACHE_BYTES


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=300)
    parser.add_argument("--s3", action="store_true", help="keep the table in a local MinIO")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        (soak_on_s3 if arguments.s3 else soak_locally)(Path(temporary), arguments.seconds)
