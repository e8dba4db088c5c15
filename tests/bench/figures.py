"""How measurements are written."""
import statistics


def spread(values, style=".1f"):
    """The median, and the range."""
    return f"{statistics.median(values):{style}} ({min(values):{style}} to {max(values):{style}})"


def mebibytes(size_bytes):
    return f"{size_bytes / 2**20:.1f} MiB"
