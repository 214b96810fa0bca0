"""Minimum graph cuts by the two search trees of Boykov and Kolmogorov (2004)."""

import numpy as np
from numpy.typing import NDArray

from ...common.compiled import kernel

Flows = NDArray[np.float32]
Links = NDArray[np.int32]

DEGREE = 8  # edge k of a node and edge 7 - k of that neighbour are each other's reverse
TERMINAL, ORPHAN = 8, 9  # in place of the edge that leads to a node's parent
UNREACHABLE = 1 << 30


@kernel
def min_cut(excess: Flows, neighbours: Links, capacity: Flows) -> NDArray[np.bool_]:
    """Which nodes lie on the source's side of the cheapest cut. Overwrites the flows.

    excess      (n,) capacity from the source, less capacity to the sink
    neighbours  (n, 8) node numbers; a missing edge leads back to its own node
    capacity    (n, 8) of each outgoing edge, zero for a missing one
    """
    n = len(excess)
    _fill_short_paths(excess, neighbours, capacity)
    tree = np.sign(excess).astype(np.int8)  # 1 for the source's, -1 for the sink's, 0 for neither
    parent = np.full(n, TERMINAL, np.int8)
    depth = np.ones(n, np.int32)  # the distance to the terminal, known to be right at time `seen`
    seen = np.zeros(n, np.int32)
    orphans = np.empty(n, np.int32)
    active = np.arange(n + 1).astype(np.int32)  # a circular queue, which holds each node once
    queued = np.ones(n, np.bool_)
    head, tail, time = 0, n, 0
    while head != tail:
        node = active[head]
        side = tree[node]
        bridge = -1
        for k in range(DEGREE if side else 0):
            other = neighbours[node, k]
            if (
                tree[other] == side
                or (capacity[node, k] if side > 0 else capacity[other, 7 - k]) <= 0
                or other == node
            ):
                continue
            if tree[other]:
                bridge = k
                break
            tree[other], parent[other] = side, 7 - k
            depth[other], seen[other] = depth[node] + 1, seen[node]
            if not queued[other]:
                active[tail], queued[other] = other, True
                tail = tail + 1 if tail < n else 0
        if bridge < 0:
            queued[node] = False
            head = head + 1 if head < n else 0
            continue

        if side < 0:
            node, bridge = neighbours[node, bridge], 7 - bridge
        count = _augment(node, bridge, excess, neighbours, capacity, parent, orphans)
        time += 1
        while count:
            count -= 1
            orphan = orphans[count]
            if _adopt(orphan, neighbours, capacity, tree, parent, depth, seen, time):
                continue
            side, tree[orphan] = tree[orphan], 0
            for k in range(DEGREE):
                other = neighbours[orphan, k]
                if tree[other] != side:
                    continue
                spare = capacity[other, 7 - k] if side > 0 else capacity[orphan, k]
                if spare > 0 and not queued[other]:
                    active[tail], queued[other] = other, True
                    tail = tail + 1 if tail < n else 0
                if parent[other] == 7 - k:
                    parent[other], orphans[count] = ORPHAN, other
                    count += 1
    return tree > 0


@kernel
def _fill_short_paths(excess: Flows, neighbours: Links, capacity: Flows) -> None:
    """Saturate the paths of one edge, which are many and need no search."""
    for node in range(len(excess)):
        for k in range(DEGREE if excess[node] > 0 else 0):
            other = neighbours[node, k]
            flow = min(excess[node], -excess[other], capacity[node, k])
            if flow > 0:
                excess[node] -= flow
                excess[other] += flow
                capacity[node, k] -= flow
                capacity[other, 7 - k] += flow


@kernel
def _augment(
    first: int,
    bridge: int,
    excess: Flows,
    neighbours: Links,
    capacity: Flows,
    parent: NDArray[np.int8],
    orphans: Links,
) -> int:
    """Saturate the path through an edge that joins the trees; count the nodes that it cuts off."""
    second = neighbours[first, bridge]
    flow = capacity[first, bridge]
    for side in (1, -1):
        node = first if side > 0 else second
        while parent[node] != TERMINAL:
            k = parent[node]
            above = neighbours[node, k]
            flow = min(flow, capacity[above, 7 - k] if side > 0 else capacity[node, k])
            node = above
        flow = min(flow, abs(excess[node]))
    capacity[first, bridge] -= flow
    capacity[second, 7 - bridge] += flow
    count = 0
    for side in (1, -1):
        node, signed = (first, flow) if side > 0 else (second, -flow)
        while parent[node] != TERMINAL:
            k = parent[node]
            above = neighbours[node, k]
            capacity[above, 7 - k] -= signed
            capacity[node, k] += signed
            if (capacity[above, 7 - k] if side > 0 else capacity[node, k]) <= 0:
                parent[node], orphans[count] = ORPHAN, node
                count += 1
            node = above
        excess[node] -= signed
        if excess[node] == 0:
            parent[node], orphans[count] = ORPHAN, node
            count += 1
    return count


@kernel
def _adopt(
    orphan: int,
    neighbours: Links,
    capacity: Flows,
    tree: NDArray[np.int8],
    parent: NDArray[np.int8],
    depth: Links,
    seen: Links,
    time: int,
) -> bool:
    """Give an orphan the neighbour nearest the terminal as its parent, if any can reach it."""
    side = tree[orphan]
    best, best_depth = ORPHAN, UNREACHABLE
    for k in range(DEGREE):
        other = neighbours[orphan, k]
        if (
            tree[other] != side
            or (capacity[other, 7 - k] if side > 0 else capacity[orphan, k]) <= 0
        ):
            continue
        node, steps = other, 0
        while seen[node] != time and parent[node] < TERMINAL:
            node, steps = neighbours[node, parent[node]], steps + 1
        if parent[node] == ORPHAN:
            continue
        steps += 1 if parent[node] == TERMINAL else depth[node]
        if steps < best_depth:
            best, best_depth = k, steps
        node = other
        while seen[node] != time and parent[node] < TERMINAL:
            seen[node], depth[node] = time, steps
            node, steps = neighbours[node, parent[node]], steps - 1
    if best == ORPHAN:
        return False
    parent[orphan], depth[orphan], seen[orphan] = best, best_depth + 1, time
    return True
