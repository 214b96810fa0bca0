import numpy as np

from maskwright.common.masks.patch import MaskPatch
from maskwright.common.messages.objects import Example, MarkedObject
from maskwright.segmenter.finder.canvas import canvas_for
from maskwright.segmenter.finder.examples import (
    MOST_COMPLETE,
    MOST_IMAGES,
    choose_tiles,
    well_within,
    worth_opening,
)

SHAPE = 3000, 3000


def marked(x, y, category="seed"):
    mask = MaskPatch.of(np.ones((20, 20), bool), SHAPE, (x, y, 20, 20))
    return MarkedObject(category=category, mask=mask)


def test_hundreds_of_examples_are_thinned_but_lose_no_category():
    view = [(0, 0, 3000, 3000)]
    examples = [
        Example(image=str(n), objects=[marked(9, 9)] * 2, complete=view) for n in range(500)
    ]
    examples.append(Example(image="rare", objects=[marked(9, 9, "stone")]))
    opened = worth_opening(examples)
    looks = np.random.default_rng(0).random((len(opened), 4))
    tiles, further = choose_tiles(opened, [canvas_for(SHAPE, 500)] * len(opened), looks)
    assert len(opened) <= MOST_IMAGES + 1
    assert len(tiles) <= MOST_COMPLETE + 1
    assert "rare" in {tile.example.image for tile in tiles + further}


def test_only_the_tiles_of_a_large_image_that_were_looked_at_are_used():
    example = Example(image="a", objects=[marked(2700, 150)], complete=[(2650, 100, 200, 200)])
    canvas = canvas_for(SHAPE, 20)
    (tile,), _ = choose_tiles([example], [canvas], np.zeros((1, 4)))
    (drawn,) = tile.drawn(example.objects)
    assert len(canvas.tiles) > 20
    assert tile.complete()[drawn.crop.window].all()
    assert 0.05 < tile.complete().mean() < 0.3


def test_background_is_not_believed_near_a_views_inner_border():
    complete = np.zeros((100, 100), bool)
    complete[:, :60] = True
    within = well_within(complete, object_size=20)
    assert within[:, :45].all()
    assert not within[:, 50:].any()
