"""Records of `pairs` for clusters that do not exist, with faults planted in them."""

import json

import numpy as np


class Cluster:
    """A fat tree with 32 nodes to a switch. GPUs in odd per_node are further from the network card."""

    def __init__(self, nodes, per_node=1, *, partners=0, noise=0.05, seed=0):
        random = np.random.default_rng(seed)
        self.count, self.per_node, self.sampled = nodes * per_node, per_node, partners > 0
        if partners:
            rounds = [random.permutation(self.count)[: self.count // 2 * 2].reshape(-1, 2) for _ in range(partners)]
            self.first, self.second = np.unique(np.sort(np.concatenate(rounds)), axis=0).T
        else:
            self.first, self.second = np.triu_indices(self.count, 1)
        a, b = self.first // per_node, self.second // per_node
        far_from_card = (self.first % per_node % 2 == 1) | (self.second % per_node % 2 == 1)
        self.latency = np.where(a == b, 0.4, np.where(a // 32 == b // 32, 1.1, 1.9))
        self.bandwidth = np.where(a == b, 200, np.where(far_from_card, 14, 24.0))
        self.latency *= random.lognormal(0, noise, len(a))
        self.bandwidth *= random.lognormal(0, noise, len(a))

    def slow_down(self, chosen, metric, factor):
        getattr(self, metric)[chosen] *= factor if metric == "latency" else 1 / factor

    def slow_members(self, members, metric="bandwidth", factor=2):
        self.slow_down(np.isin(self.first, members) | np.isin(self.second, members), metric, factor)

    def slow_link(self, index, metric="bandwidth", factor=4):
        self.slow_down(index, metric, factor)
        return int(self.first[index]), int(self.second[index])

    def write(self, file, *warnings):
        ranks = [
            {
                "host": f"n{rank // self.per_node:04}",
                "gpu": {"uuid": str(rank), "name": "G", "bus": f"b{rank % self.per_node}"},
            }
            for rank in range(self.count)
        ]
        params = {"path": "direct", "memory": "device", "scope": "ranks", "partners": 0, "bytes": 2**22}
        ends = {"first": self.first.tolist(), "second": self.second.tolist()} if self.sampled else {}
        metrics = {
            name: {"unit": unit, "value": float(np.median(values)), "per_pair": values.round(3).tolist()}
            for name, unit, values in (("latency", "us", self.latency), ("bandwidth", "GB/s", self.bandwidth))
        }
        case = {
            "benchmark": "pairs",
            "shape": {"ranks": self.count, "nodes": self.count // self.per_node, "gpus": self.count},
            "params": params,
            "status": "ok",
            "verified": True,
            "metrics": metrics,
            "warnings": [{"code": code, "message": ""} for code in warnings],
            "pairs": {"ranks": list(range(self.count))} | ends,
        }
        records = {"run": {"ranks": ranks}, "plan": {"cases": [params]}, "case": case, "end": {}}
        lines = (json.dumps({"schema": 1, "record": kind, "run": "generated"} | rest) for kind, rest in records.items())
        file.write_text("".join(f"{line}\n" for line in lines))
        return file
