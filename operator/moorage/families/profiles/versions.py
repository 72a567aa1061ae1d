"""Versions of Kubernetes and of machine images, and their order."""

import re
from typing import NamedTuple

import semver

_PARTS = re.compile(r"v?([0-9]{1,256})(?:\.([0-9]{1,256}))?(?:\.([0-9]{1,256}))?(?:-([^+]{1,256}))?")
_PREFIX = re.compile(r"v?([0-9]{1,256})(?:\.([0-9]{1,256}))?")
_NO_PRERELEASE = semver.Version(0)


class Version(NamedTuple):
    """A tuple compares many times faster than the library's type, which is left to order prereleases."""

    major: int
    minor: int
    patch: int
    prerelease: semver.Version = _NO_PRERELEASE


def parse_version(text: str) -> Version:
    """Wider than SemVer's own grammar: leading zeros, a `v` and missing numbers are all in use."""
    found = _PARTS.match(text)
    if found is None:
        return Version(0, 0, 0)
    major, minor, patch, prerelease = found.groups()
    suffix = semver.Version(0, prerelease=prerelease) if prerelease else _NO_PRERELEASE
    return Version(int(major), int(minor or 0), int(patch or 0), suffix)


def minor_of(text: str) -> tuple[int, int]:
    return parse_version(text)[:2]


def prefix_of(text: str) -> tuple[int, ...]:
    """The numbers of a version that has only one or two, such as 1.31. Empty for any other."""
    found = _PREFIX.fullmatch(text)
    return tuple(int(number) for number in found.groups() if number) if found else ()


def has_prefix(text: str, prefix: tuple[int, ...]) -> bool:
    return parse_version(text)[: len(prefix)] == prefix


def is_too_far_behind(worker: str, control_plane: str) -> bool:
    """Kubernetes' version skew policy lets a kubelet be three minors older than the API server."""
    major, minor = minor_of(control_plane)
    return minor_of(worker) < (major, minor - 3)
