"""One workload on one engine: `python -m bench.worker KIND WORKLOAD`.

It reports its first run and its values as a line of JSON, then times one round for each line that it reads.
"""

import json
import os
import sys
import time

import numpy as np

from bench import apis
from bench.workloads import WORKLOADS

FEEDS, SECONDS_A_ROUND, MOST_VALUES = 4, 0.25, 997


def seconds_a_run(session, fetches, feeds):
    runs, start = 0, time.perf_counter()
    while time.perf_counter() - start < SECONDS_A_ROUND:
        for feed in feeds:
            session.run(fetches, feed)
        runs += len(feeds)
    return (time.perf_counter() - start) / runs


def main(kind, name):
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Whatever the engine prints must not pass for a reply.

    tf, open_session = apis.load(kind)
    _, build = WORKLOADS[name]
    fetches, make_feed = build(tf, np.random.default_rng(0))
    feeds = [make_feed() for _ in range(FEEDS)]
    session = open_session()
    session.run(tf.global_variables_initializer())

    start = time.perf_counter()
    session.run(fetches, feeds[0])
    first = time.perf_counter() - start
    values = np.concatenate([np.ravel(session.run(fetches, feed)[0]) for feed in feeds])
    print(json.dumps({"first": first, "values": values[:: 1 + values.size // MOST_VALUES].tolist()}), file=replies)

    for _ in sys.stdin:
        print(seconds_a_run(session, fetches, feeds), file=replies)


if __name__ == "__main__":
    main(*sys.argv[1:])
