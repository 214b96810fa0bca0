"""Turns an order into candidate masks."""

import numpy as np

from ..common.masks import MaskPatch, bounding_box
from ..common.orders import CandidateSet, Order
from ..common.picture import Picture


def carry_out(picture: Picture, order: Order) -> CandidateSet:
    if order.kind == "refine" and order.tool not in ("sam", None):
        from .classic_orders import refine_classic

        return CandidateSet(
            order=order, masks=[refine_classic(picture, order)], origins=[order.tool]
        )
    if order.kind == "score" and order.mask:
        return CandidateSet(order=order, masks=[order.mask], origins=["given"])
    if order.kind == "find" and order.method == "classic":
        from .classic_orders import find_classic

        return find_classic(picture, order)
    from .network import load_network

    network = load_network()
    height, width = picture.shape
    box = order.box or (0.15 * width, 0.15 * height, 0.7 * width, 0.7 * height)
    if order.mask:
        box = bounding_box(order.mask.render())
    decoded = network.decode(network.encode(picture.pixels), boxes=[box])
    coverage = np.clip(128 + 16 * decoded.logits[0], 0, 255).astype(np.uint8)
    masks = [MaskPatch.of(plane, picture.shape) for plane in coverage]
    return CandidateSet(
        order=order, masks=masks, origins=["sam"] * 4, evidence={"score": decoded.scores[0]}
    )
