"""Small synthetic objects, and a user who talks to a dialogue about them."""

import cv2
import numpy as np

from maskwright.common.masks.patch import MaskPatch
from maskwright.common.messages.windows import WindowCandidates, WindowRequest, whole_image
from maskwright.evaluation.simulation.session_users import Device, User, WantedObject
from maskwright.lexicon.dialogue.engine import Dialogue
from maskwright.lexicon.model.log import Answer
from maskwright.lexicon.model.options import Options
from maskwright.local.session import Question

SHAPE = (150, 220)


def blob(x=150, y=50, across=26, down=14, angle=25):
    canvas = np.zeros(SHAPE, np.uint8)
    return cv2.ellipse(canvas, (x, y), (across, down), angle, 0, 360, 1, -1) > 0


def bracket():
    """A shape that no ellipse fits."""
    mask = np.zeros(SHAPE, bool)
    mask[70:130, 30:100] = True
    mask[70:116, 44:100] = False
    return mask


def start(lexicon="geometry", auto_finish=False, shape=SHAPE, **options):
    return Dialogue(shape, Options(lexicon=lexicon, auto_finish=auto_finish, **options))


def user_of(mask, meant_yes=0.0, meant_no=0.0, seed=0):
    return User(WantedObject(mask), Device(meant_yes, meant_no), seed)


def reply(dialogue, user):
    return user.answer(Question.of(dialogue.question, dialogue.shape))


def say(dialogue, yes=None, p_yes=None):
    dialogue.record(Answer(question=dialogue.question, yes=yes, p_yes=p_yes))


def talk(dialogue, user, answers):
    """Give that many answers, or fewer if the session ends. Returns the questions."""
    asked = []
    while dialogue.question and len(asked) < answers:
        asked.append(dialogue.question)
        say(dialogue, reply(dialogue, user))
    return asked


def f1(dialogue, mask):
    return WantedObject(mask).f1(dialogue.estimate.mask.render())


def candidates_of(masks, turn=0, boxes=(), density=None):
    request = WindowRequest(turn=turn, window=whole_image(SHAPE), boxes=list(boxes))
    patches = [MaskPatch.of(mask) for mask in masks]
    return WindowCandidates.of(request, patches, [0.8] * len(masks), density)
