"""URIs as users give them, and as they may be shown."""

import re

_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]+://"
# The user `anonymous` only tells GCS to look for no credentials.
_USER = re.compile(rf"({_SCHEME})(?!anonymous@)(?:[^\s/@:]*:\S*|[^\s/]*)@")
_SECRET_ARGUMENT = re.compile(r"([?&;][\w-]*(?:password|pwd|secret|token|key|sig|credential)[\w-]*=)[^&;\s'\"]+", re.I)


def is_uri(location: str) -> bool:
    return re.match(_SCHEME, location) is not None


def without_credentials(text: str) -> str:
    """Any text, with the user, password and secret arguments of each URI in it removed.

    >>> without_credentials("cannot reach https://ann:p@ss/word@host:5000/x?token=abc&page=2")
    'cannot reach https://host:5000/x?token=***&page=2'
    """
    return _SECRET_ARGUMENT.sub(r"\1***", _USER.sub(r"\1", text))


def bare_location(place: str) -> str:
    """A path as it is, or a URI without its user, password and options. An `@` in its path stays.

    >>> bare_location("s3://key:se/cret@bucket/me@home/a?.csv?session_token=abc")
    's3://bucket/me@home/a?.csv'
    """
    if not is_uri(place):
        return place
    return re.sub(r"\?\w+=.*", "", re.sub(r"(?<=://)(?:[^/@:]*:[^@]*|[^/@]*)@(?:[^/@]*@)*", "", place, count=1))
