"""The time zones that are built into the static file, against Debian's whole zone files."""

import datetime
import io
import re
from zoneinfo import ZoneInfo

from harness import ROOT

DEBIAN = ROOT / "build/static/debian"
FIRST = 1700000000
MONTH = 30 * 86400


def offsets(data):
    zone = ZoneInfo.from_file(io.BytesIO(data))
    return [datetime.datetime.fromtimestamp(FIRST + month * MONTH, zone).utcoffset()
            for month in range(240)]


def test_every_zone_has_its_offsets_for_twenty_years():
    source = (DEBIAN / "zones.c").read_text()
    arrays = {name: bytes(map(int, numbers.split(",")))
              for name, numbers in re.findall(r"(zone_\d+)\[\] = \{(.*)\}", source)}
    zones = re.findall(r'\{ "(.*)", (zone_\d+), (\d+) \}', source)
    assert {"Europe/Berlin", "US/Eastern", "UTC"} <= {name for name, _, _ in zones}
    for name, array, size in zones:
        whole = (DEBIAN / "usr/share/zoneinfo" / name).read_bytes()
        assert offsets(arrays[array][:int(size)]) == offsets(whole), name
