from packaging.version import Version


def is_stable(release):
    return not Version(release).is_prerelease


def newest(releases):
    stable = [release for release in releases if is_stable(release)]
    return max(stable, default=None)


def is_behind(installed, release):
    return Version(installed) < Version(release)
