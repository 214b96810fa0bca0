import weakref

from maskwright.segmenter import stored_pictures
from maskwright.segmenter.stored_pictures import stored_picture
from tests.support.pictures import encoded, grey_scene
from tests.support.system import wait_for


def test_the_latest_picture_is_kept_but_a_large_one_not_for_long(backend, monkeypatch):
    for seed, name in enumerate(("small", "large")):
        backend.images.add(name, "a.png", encoded(grey_scene(seed=seed)), grey_scene().shape[:2])
    monkeypatch.setattr(stored_pictures, "_LARGE_KEPT_SECONDS", 0)
    assert stored_picture(backend, "small") is stored_picture(backend, "small")
    monkeypatch.setattr(stored_pictures, "_LARGE_BYTES", 0)
    large = weakref.ref(stored_picture(backend, "large"))
    wait_for(lambda: large() is None, 10)
