"""What a stream says about itself, read from the XML that LSL and XDF share."""

import math
import re
from dataclasses import dataclass
from xml.etree import ElementTree

from gazestream.core.errors import InputError, StreamError
from gazestream.core.samples import Screen
from gazestream.lsl.outlets import Channel

MAX_CHANNELS = 1024

# liblsl writes control characters, raw or as references, that no XML parser accepts.
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|&#0?([0-8]|1[124-9]|2[0-9]|3[01]);")


@dataclass(frozen=True)
class Description:
    """A stream's header. `rate_hz` is its claim, `facts` are our publishers', and `xml` is well-formed.

    `device` is the maker and model, where the stream gives them.
    """

    name: str
    type: str
    source_id: str
    hostname: str
    rate_hz: float
    format: str
    channels: tuple[Channel, ...]
    screen: Screen
    facts: dict[str, str]
    xml: str
    device: tuple[str, str] = "", ""

    @property
    def is_gaze(self) -> bool:
        return self.type.lower() == "gaze"

    @property
    def is_copy(self) -> bool:
        """Whether the stream plays a recording. A simulator sends its made-up gaze in the same way."""
        return "replay" in self.facts and ("copy_of" in self.facts or "simulated" not in self.facts)

    @classmethod
    def from_xml(cls, xml: str) -> "Description":
        xml = _NOT_XML.sub("\ufffd", xml)
        try:
            info = ElementTree.fromstring(xml)
        except ElementTree.ParseError as error:
            raise StreamError(f"the stream's description is not XML: {error}") from None
        count = int(_number(info, "channel_count") or 0)
        if count > MAX_CHANNELS:
            raise StreamError(f"the stream has {count} channels; the limit is {MAX_CHANNELS}")
        listed = [
            Channel(*(_text(channel, tag) for tag in Channel._fields))
            for channel in info.iterfind("desc/channels/channel")
        ]
        return cls(
            name=info.findtext("name", ""),
            type=_text(info, "type"),
            source_id=_text(info, "source_id"),
            hostname=_text(info, "hostname"),
            rate_hz=_number(info, "nominal_srate") or 0.0,
            format=_text(info, "channel_format"),
            channels=(*listed, *[Channel("", "", "")] * count)[:count],
            screen=_screen(info),
            facts={fact.tag: fact.text or "" for fact in info.iterfind("desc/gazestream/*")},
            xml=xml,
            device=(_text(info, "desc/acquisition/manufacturer"), _text(info, "desc/acquisition/model")),
        )


def _text(element: ElementTree.Element, path: str) -> str:
    return element.findtext(path, "").strip()


def _number(element: ElementTree.Element, path: str) -> float | None:
    try:
        value = float(_text(element, path))
    except ValueError:
        return None
    return value if 0 < value < math.inf else None


def _screen(info: ElementTree.Element) -> Screen:
    def size(unit: str) -> tuple[float, float] | None:
        width, height = (_number(info, f"desc/screen/{side}_{unit}") for side in ("width", "height"))
        return (width, height) if width and height else None

    distance_mm, px_per_deg = (_number(info, f"desc/screen/{tag}") for tag in ("distance_mm", "px_per_deg"))
    try:
        return Screen(size("px"), size("mm"), distance_mm, px_per_deg)
    except InputError as error:
        raise StreamError(f"the stream describes an impossible screen: {error}") from None
