from maskwright.allocator.model.items import Item, MaskVersion
from maskwright.allocator.model.tally import CountCorrection, Tally


def test_a_mended_object_is_not_taken_off_the_missed_ones_again():
    """A search has already taken off whatever people have confirmed."""
    item = Item(index=0, image="a", shape=(9, 9), real=0.2)
    item.stand(MaskVersion(mask="m", origin="sam", evidence="assisted", quality=0.8, low=0, high=1))
    assert Tally.of(item)._replace(missed=3).real_and_true(CountCorrection()) == (1, 4)
