"""The version of the stores' layout and of exported files."""

from intarsia.errors import FailedPreconditionError

FORMAT_VERSION = 2


def check_format(version: int) -> None:
    if version > FORMAT_VERSION:
        raise FailedPreconditionError(
            f"the data has format {version} and this program reads up to {FORMAT_VERSION}; upgrade Intarsia",
            "NEWER_FORMAT",
        )
