"""The report's disk panel, which needs a disk of its own."""

import re


def test_disk_panel(guest, dtanalyze):
    result = guest.run("""
        dd if=/dev/zero of=/mnt/report bs=64k count=16 conv=fsync
        dtrec --tree -n 'io:::start, io:::done' -o out/io.dtr \\
            -c 'dd if=/mnt/report of=/dev/null bs=64k count=16 iflag=direct'
        rm /mnt/report""")
    page = result.out / "io.html"
    summary = dtanalyze("--summary", "--report", page, result.out / "io.dtr").stdout
    assert re.search(r"Disk I/O +1 MiB 100% +vda read\nDisk latency +half under", summary)
    [[count]] = dtanalyze("-qn", "io:::done { @ = count(); }", result.out / "io.dtr").rows
    assert sum(map(int, re.findall(r": (\d+)</title>", page.read_text()))) == int(count) >= 16
