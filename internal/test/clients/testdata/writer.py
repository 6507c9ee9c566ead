"""Adds 0, 1, 2 and so on to a filter, and prints a line for each add that is acknowledged.

Arguments: the filter's name, "default" or "manual" for the settings, and each node's HOST:PORT.
"""

import sys
import time

import redis
import redis.sentinel

name, settings, *addresses = sys.argv[1:]
nodes = [(host, int(port)) for host, port in (address.split(":") for address in addresses)]
if settings == "manual":  # as in docs/cluster.md
    sentinel = redis.sentinel.Sentinel(nodes, sentinel_kwargs={"socket_timeout": 4, "retry": None})
    client = sentinel.master_for("siftdb", socket_timeout=4)
else:
    client = redis.sentinel.Sentinel(nodes).master_for("siftdb")

n = 0
while True:
    try:
        client.execute_command("BF.ADD", name, n)
        n += 1
        print(flush=True)
    except (redis.ConnectionError, redis.TimeoutError, redis.ResponseError):
        pass
    time.sleep(0.005)
