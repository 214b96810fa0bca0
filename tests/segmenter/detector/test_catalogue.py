import huggingface_hub
import pytest
from huggingface_hub.errors import HFValidationError, LocalEntryNotFoundError

from maskwright.common.errors import InvalidInput, ModelUnavailable
from maskwright.segmenter.detector import catalogue
from maskwright.segmenter.detector.catalogue import describe_detector
from maskwright.segmenter.networks.checkpoint import RELEASES
from tests.support.detectors import detector_folder


def test_names_are_matched_whatever_their_case_spaces_and_plural(tmp_path):
    detector = describe_detector(detector_folder(tmp_path))
    assert detector.columns(["Traffic_Lights", " DOG", "cats"]) == [3, 2, 1]
    with pytest.raises(InvalidInput, match="'cat' and 'Cats' are one class"):
        detector.columns(["cat", "Cats"])


@pytest.mark.parametrize("name", ["trafic light", "N/A", "s", "?"])
def test_an_unknown_name_is_refused_with_the_ways_out(tmp_path, name):
    with pytest.raises(InvalidInput) as refusal:
        describe_detector(detector_folder(tmp_path)).columns(["cat", name])
    message = str(refusal.value)
    assert refusal.value.code == "unknown_class"
    assert f"does not know {name!r}." in message
    assert ("Did you mean 'traffic light'?" in message) == name.startswith("traf")
    for way_out in ("--detector google/owlv2", "--examples", "--annotations", "cat, dog, traffic"):
        assert way_out in message


def test_the_default_detector_does_not_claim_the_names_that_coco_never_used():
    detector = describe_detector(None)
    assert len(list(filter(None, detector.labels))) == 80
    with pytest.raises(InvalidInput, match="does not know 'hat'"):
        detector.columns(["hat"])


def test_the_default_detector_must_be_the_one_that_its_chances_were_fitted_to(monkeypatch):
    detector = describe_detector(None)
    monkeypatch.setitem(RELEASES[detector.source].sha256, "config.json", "of another file")
    with pytest.raises(OSError, match="not from revision"):
        detector.folder()


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(catalogue, "find_spec", lambda name: None)
    with pytest.raises(InvalidInput, match=r"\[detect\].*--examples"):
        describe_detector(detector_folder(tmp_path))


@pytest.mark.parametrize(
    ("trouble", "kind"),
    [(LocalEntryNotFoundError("offline"), ModelUnavailable), (HFValidationError(), InvalidInput)],
)
def test_only_a_hub_that_is_out_of_reach_is_worth_waiting_for(monkeypatch, trouble, kind):
    def download(*_, **__):
        raise trouble

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    with pytest.raises(kind, match="could not be loaded"):
        describe_detector("someone/detector")


def test_what_is_no_detector_is_refused(tmp_path):
    with pytest.raises(InvalidInput, match="is a bert model"):
        describe_detector(
            detector_folder(tmp_path / "a", model_type="bert", architectures=["Bert"])
        )
    with pytest.raises(InvalidInput, match="could not be loaded"):
        describe_detector(str(tmp_path / "absent"))
