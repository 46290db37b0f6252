from releases.versions import is_behind, newest


def upgrades(installed, available):
    """One line for each package that has a newer stable release, by name."""
    lines = []
    for name, version in sorted(installed.items()):
        latest = newest(available.get(name, []))
        if latest and is_behind(version, latest):
            lines.append(f"{name}: {version} -> {latest}")
    return lines
