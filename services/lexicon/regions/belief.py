"""The posterior behind the `objects` and `geometry` lexicons."""

import hashlib
import struct
from collections.abc import Sequence

import numpy as np

from ...common.masks.geometry import Shape
from ...common.masks.patch import MaskPatch
from ...common.messages.windows import WindowCandidates, WindowRequest, whole_image
from ..model.beliefs import Known, Query
from ..model.channels import Channels, capacity
from ..model.log import Answer
from ..model.questions import Area, Estimate, MaskArea
from . import areas, growth, particles
from .candidates import CandidatePool
from .edges import Edge
from .estimates import estimate
from .hints import HintedPrior
from .hypotheses import Hypotheses
from .judgements import judgements_of
from .likelihood import to_probes
from .mending import mending_request
from .particles import Evidence, Particles, Prior

_HEADER = struct.Struct("<16sId")  # the fingerprint, the turn and the log evidence
_FORMAT = b"particles-1"
_TYPICAL_BITS = 18  # what it takes to single out an object
_BOX_BITS, _POINT_BITS = 14, 7  # what a hint saves of that
_SURE_OF_OBJECT = 0.7  # the confidence from which questions go to its shape
# An offer waits for these. They sink as the bits come in, since some shapes never get sharper.
_SHARES_OF_BITS = [0.8, 1.5, 2.5]
_LEAST_CONFIDENCE = [0.77, 0.70, 0.55]
_LEAST_CHANCE = [0.8, 0.72, 0.7]  # that it is taken


class RegionBelief:
    """Ellipse particles and proposed masks, weighed by which areas the object touches."""

    def __init__(self, shape: Shape, seed: int, known: Known, snapshot: bytes = b"") -> None:
        self._shape, self._seed, self._known = shape, seed, known
        self._saved = snapshot
        self._candidates: list[WindowCandidates] = []
        self._survey: WindowCandidates | None = None
        self._prior = HintedPrior(shape, known.hint) if known.hint else Prior(shape, None)
        self._take([])

    def update(
        self, answers: Sequence[Answer], channels: Channels, candidates: Sequence[WindowCandidates]
    ) -> None:
        if list(map(id, candidates)) != list(map(id, self._candidates)):
            self._take(candidates)
        judgements = judgements_of(answers, self._known.taken, channels)
        self._is_opening = bool(self._known.suggestions) and not answers
        answers = [answer for answer in answers if not answer.question.is_offer]
        self._answered = [
            (area, answer.signal)
            for answer in answers
            if isinstance(area := answer.question.geometry, Area)
        ]
        self._evidence = Evidence(
            to_probes([area for area, _ in self._answered]),
            channels.likelihoods([answer.signal for answer in answers]),
            channels.prior,
        )
        cloud = self._resume() or Particles(
            self._prior, self._prior.draw(particles.COUNT, self._rng(0))
        )
        for turn in range(cloud.turn + 1, len(answers) + 1):
            cloud = cloud.advanced(self._evidence.first(turn), self._rng(turn))
        header = _HEADER.pack(self._fingerprint(cloud.turn), cloud.turn, cloud.log_evidence)
        self._saved = header + cloud.states.tobytes()
        self._hypotheses = Hypotheses.weigh(cloud, self._pool, self._evidence, judgements)
        self.error_rates = channels.mean_rates(self._hypotheses.channel_posterior)
        self._estimated: tuple[Estimate, Edge] | None = None

    @property
    def estimate(self) -> Estimate:
        return self._estimate_and_edge()[0]

    @property
    def progress(self) -> float:
        return min(self.estimate.confidence / self._bar(_LEAST_CONFIDENCE), 1.0)

    def is_settled(self) -> bool:
        return self._is_opening or (
            self._bits() > _TYPICAL_BITS / 4
            and self.estimate.confidence >= self._bar(_LEAST_CONFIDENCE)
            and self._hypotheses.chance_of_taking(self.estimate.mask) >= self._bar(_LEAST_CHANCE)
        )

    def ask(self, rng: np.random.Generator) -> Query:
        view = areas.choose_view(self._hypotheses, self._shape)
        guess, edge = self._estimate_and_edge()
        if guess.confidence > _SURE_OF_OBJECT:
            area = areas.choose_detail(self._hypotheses, edge, view, self.error_rates, rng)
        else:
            area = areas.choose_area(self._hypotheses, view, self.error_rates, rng)
        return Query("region", area, view)

    def control(self, decoy: bool) -> Query:
        spot, chance_of_yes = areas.least_likely_spot(self._hypotheses, self._shape)
        if chance_of_yes < 0.2 and not decoy:
            return Query("region", spot, whole_image(self._shape))
        # An object that fills the image touches every area, but it is not that small spot.
        wrong = MaskArea(mask=MaskPatch.of(spot.render(self._shape)))
        return Query("confirm", wrong, whole_image(self._shape))

    def offer(self) -> Query:
        mask = self.estimate.mask
        return Query("confirm", MaskArea(mask=mask), areas.view_of(mask))

    def wanted(self, spare_time: bool) -> WindowRequest | None:
        turn = len(self._evidence)
        asked = [batch.request for batch in self._candidates]
        whole = whole_image(self._shape)
        is_surveyed = any(request.window == whole and not request.boxes for request in asked)
        if not (self._known.hint or is_surveyed):
            return WindowRequest(turn=0, window=whole)
        request = growth.next_request(self._hypotheses, self._shape, asked, turn)
        request = request or mending_request(self._hypotheses, self._answered, asked, turn)
        if spare_time and not (request or self._known.hint):
            return growth.next_survey(self._hypotheses, self._shape, asked, turn)
        return request

    def snapshot(self) -> bytes:
        return self._saved

    def _estimate_and_edge(self) -> tuple[Estimate, Edge]:
        if not self._estimated:
            summed = estimate(self._hypotheses, self._shape)
            edge = Edge(summed.mask, self._answered, self.error_rates)
            suggested = self._known.suggestions if self._is_opening else None
            mask = suggested.masks[0] if suggested else edge.mask()
            self._estimated = summed.model_copy(update={"mask": mask}), edge
        return self._estimated

    def _bits(self) -> float:
        hint = self._known.hint
        given = 0 if hint is None else _BOX_BITS if hint.box else _POINT_BITS
        return given + len(self._evidence) * capacity(self.error_rates)

    def _bar(self, levels: list[float]) -> float:
        return float(np.interp(self._bits() / _TYPICAL_BITS, _SHARES_OF_BITS, levels))

    def _take(self, candidates: Sequence[WindowCandidates]) -> None:
        self._candidates = list(candidates)
        survey = next((batch for batch in candidates if batch.density is not None), None)
        if survey is not self._survey and not self._known.hint:
            self._survey = survey
            self._prior = Prior(self._shape, survey.density if survey else None)
        self._pool = CandidatePool(candidates, self._known, self._prior.objects)

    def _rng(self, turn: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, turn])

    def _resume(self) -> Particles | None:
        """The saved particles, if they came from the first so many of the present answers."""
        if len(self._saved) != _HEADER.size + 5 * particles.COUNT * 4:
            return None
        fingerprint, turn, log_evidence = _HEADER.unpack_from(self._saved)
        if turn > len(self._evidence) or fingerprint != self._fingerprint(turn):
            return None
        states = np.frombuffer(self._saved, np.float32, offset=_HEADER.size).reshape(5, -1)
        return Particles(self._prior, states.copy(), turn, log_evidence)

    def _fingerprint(self, turn: int) -> bytes:
        """A digest of everything that the particles after `turn` answers depend on."""
        evidence = self._evidence.first(turn)
        digest = hashlib.blake2b(_FORMAT, digest_size=16)
        digest.update(
            repr((self._shape, self._seed, self._prior.objects, self._known.hint)).encode()
        )
        for array in (evidence.probes, evidence.heard, evidence.channel_prior):
            digest.update(array.tobytes())
        return digest.digest()
