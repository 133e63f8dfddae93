"""recordd:// and recordd+unix:// URLs, in the forms that recordctl takes."""

import os
import re
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from recordd.errors import BadRequestError

_FORM = "recordd://HOST[:PORT]/SPEC"
_UNIX_FORM = "recordd+unix://%2Fpath%2Fto%2Fsocket/SPEC"


class Url(NamedTuple):
    addresses: tuple[bytes, ...]
    name: bytes


def _decode(text: str) -> bytes:
    if re.search("%(?![0-9a-fA-F]{2})", text):
        raise BadRequestError("a % needs two hexadecimal digits; write %25 for the sign itself")
    decoded = unquote_to_bytes(os.fsencode(text))
    if b"\0" in decoded:
        raise BadRequestError("a name cannot hold %00")
    return decoded


def parse(url: str) -> Url:
    """Its errors do not repeat the URL, where a token may have been put by mistake."""
    scheme, found, rest = str(url).partition("://")
    scheme = scheme.strip().lower()
    if not found:
        raise BadRequestError(f"this is not a URL; serve the files with recordd, and write {_FORM}")
    if scheme in ("http", "https"):
        raise BadRequestError(f"use the daemon's binary port, 7381 by default, as in {_FORM}")
    if scheme not in ("recordd", "recordd+unix"):
        raise BadRequestError(f"unknown scheme; write {_FORM} or {_UNIX_FORM}")
    if "?" in rest or "#" in rest:
        raise BadRequestError(
            "a URL has no query or fragment; in a name, write ? as %3F and # as %23"
        )

    authority, _, name = rest.partition("/")
    hosts = [host.strip() for host in authority.split(",")]
    is_unix = scheme != "recordd"
    if not all(hosts):
        raise BadRequestError(f"an address is missing; write {_UNIX_FORM if is_unix else _FORM}")
    if "@" in authority and not is_unix:
        raise BadRequestError("a token goes in RECORDD_TOKEN or token=, not in the URL")
    addresses = (b"unix:" * is_unix + _decode(host) for host in hosts)
    return Url(tuple(dict.fromkeys(addresses)), _decode(name))


def parse_one(url: str) -> Url:
    """For what only one daemon can do."""
    parsed = parse(url)
    if len(parsed.addresses) > 1:
        raise BadRequestError("daemons do not share what is appended to them, so name only one")
    return parsed
