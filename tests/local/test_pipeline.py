import pytest

from maskwright.common.errors import ModelUnavailable
from maskwright.common.messages.segmentation import MaskRequest, Ranking
from maskwright.local import pipeline
from tests.support.squares import OBJECT, rated, rectangle


def test_a_failed_sharpening_keeps_the_first_mask_unless_the_model_is_gone(monkeypatch):
    first = Ranking(ranked=[rated(rectangle(OBJECT), 0.8)], follow_up=MaskRequest(kind="sharpen"))
    monkeypatch.setattr(pipeline, "rank", lambda *_, **__: first)

    def run(error):
        def segment(picture, request):
            if request.kind == "sharpen":
                raise error

        return pipeline.run_request(None, MaskRequest(), segment=segment)

    assert run(MemoryError()).best is first.best
    with pytest.raises(ModelUnavailable):
        run(ModelUnavailable("There is no network."))
