"""`maskwright lsl`."""

from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from ..common.choices import LexiconName
from ..common.errors import InvalidInput
from .options import PlaneChoice, ServerUrl
from .terminal import say

Marker = Annotated[list[str] | None, typer.Option(metavar="MARKER", help="May be repeated.")]


def lsl(
    stream: Annotated[str, typer.Argument(help="The name of the device's stream.")],
    image: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="Start a session on this image."),
    ] = None,
    session: Annotated[str | None, typer.Option(help="Join the session with this id.")] = None,
    lexicon: Annotated[LexiconName, typer.Option(help="For a new session.")] = "objects",
    error_rate: Annotated[
        float | None, typer.Option(help="For a new session.  [default: estimated]")
    ] = None,
    practice: Annotated[int, typer.Option(min=0, help="Practice trials to begin with.")] = 0,
    yes: Marker = None,
    no: Marker = None,
    undecided: Marker = None,
    undo: Marker = None,
    channel: Annotated[int | None, typer.Option(min=0, help="Counted from 0.")] = None,
    window: Annotated[
        float | None, typer.Option(min=0, help="Seconds of probabilities to average for an answer.")
    ] = None,
    delay: Annotated[
        float, typer.Option(min=0, help="Seconds after a question in which samples are dropped.")
    ] = 0,
    host: Annotated[
        list[str] | None,
        typer.Option(help="Also take answers from this other machine. May be repeated."),
    ] = None,
    marker_stream: Annotated[str, typer.Option(help="Where questions are marked.")] = "maskwright",
    wait: Annotated[float, typer.Option(min=0, help="Seconds to wait for the stream.")] = 60,
    plane: PlaneChoice = None,
    url: ServerUrl = None,
) -> None:
    """Answer a session from a Lab Streaming Layer stream.

    String and integer streams carry markers: yes or 1, no or 0, undecided and undo, unless the
    options name others. Float streams carry the probability of yes.
    """
    if (image is None) == (session is None):
        raise InvalidInput("Give either --image or --session.")
    if not find_spec("pylsl"):
        raise InvalidInput("This needs the `lsl` extra: pip install pylsl")
    from urllib.parse import quote

    from ..clients.client import Client
    from ..clients.lsl.bridge import QuestionMarkers, bridge, choose_decoder
    from ..clients.lsl.device import Device
    from ..clients.lsl.senders import Senders
    from ..clients.lsl.session_stream import SessionStream
    from ..clients.lsl.signals import Markers

    named = [markers or () for markers in (yes, no, undecided, undo)]
    markers = Markers.of(*named) if any(named) else None
    with Client(url) as client:
        device = Device(stream, channel, Senders(host or ()), say)
        device.wait(wait)
        decoder = choose_decoder(device, markers, window)
        if image:
            image_id = client.upload(image, image.name, plane)["id"]
            wanted = {"image": image_id, "lexicon": lexicon, "error_rate": error_rate}
            session = client.post("/v1/sessions", wanted)["id"]
        path = f"/v1/sessions/{quote(str(session), safe='')}"
        link, joined = client.post(f"{path}/links", {}), client.get(path)
        if practice:
            client.post(f"{path}/practice", {"question": joined["turn"], "trials": practice})
    say(f"Session {session}. Follow it at {link['url']}")
    with closing(SessionStream(client.url, link["token"], joined["id"], say)) as socket:
        outlet = QuestionMarkers(marker_stream, joined["id"])
        ended = bridge(socket, device, decoder, outlet, delay, say)
    say(f"The session is done ({ended['outcome'].replace('_', ' ')}).")
