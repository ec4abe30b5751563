"""Files that are not read. Taken for delimited text, they would be misread, or refused for the wrong reason."""

from sweeps.data.finding.files import File
from sweeps.errors import InputError

_NEVER_DELIMITED = (".json", ".xml", ".html", ".htm", ".pkl", ".pickle")
_STAND_INS = (b"<!doctype html", b"version https://git-lfs")


def refuse_stand_in(file: File) -> None:
    """A download may leave a web page or a pointer under the file's name, whatever format that names."""
    if file.head(64).lstrip().lower().startswith(_STAND_INS):
        raise InputError(f"{file} is a web page or a pointer of Git LFS. Fetch the file that it stands for.")


def refuse_unread(file: File, encoding: str) -> None:
    """For a file whose extension names no format that is read."""
    head = file.head(1024)
    is_binary = b"\0" in head and not encoding.lower().startswith(("utf-16", "utf-32", "utf_16", "utf_32"))
    is_utf_16 = head.startswith((b"\xff\xfe", b"\xfe\xff"))  # the text reader names the cure for that
    if file.extension in _NEVER_DELIMITED or head.startswith((b'{"', b"\x80")) or (is_binary and not is_utf_16):
        raise InputError(
            f"{file} is binary or structured text, and its extension names no format that is read. If it has such a "
            "format, set data.format; if it is text in UTF-16, set data.encoding. Unpack an archive. Read anything "
            "else in Python, as with pandas or numpy.fromfile, "
            "and save the arrays with `numpy.savez('data.npz', X=X, y=y)`. "
            "A pickle is never loaded, since it can run code."
        )
