"""Druid's own reader on segments that tamp has written again in every encoding. No server runs."""

import json
import os
import subprocess
import zipfile
from pathlib import Path

import pytest

from harness.support import BUILD, SOURCE

FRONT_CODED = {"type": "frontCoded"}
SPECS = [
    {},
    {"longEncoding": "auto", "complexMetricCompression": "lz4", "bitmap": {"type": "concise"},
     "stringDictionaryEncoding": FRONT_CODED},
    {"dimensionCompression": "zstd", "metricCompression": "zstd", "complexMetricCompression": "zstd",
     "stringDictionaryEncoding": FRONT_CODED | {"bucketSize": 128, "formatVersion": 0}},
    {"dimensionCompression": "lzf", "metricCompression": "lzf", "complexMetricCompression": "lzf",
     "stringDictionaryEncoding": FRONT_CODED | {"bucketSize": 1}},
    {"dimensionCompression": "uncompressed", "metricCompression": "none", "longEncoding": "auto"},
]
# Only the lab's Druid 33 has the sketches extension.
CASES = {
    37: ["auto-scalar", "codecs", "concise-bitmaps", "first-last", "float-specials", "front-coded", "hyper-unique",
         "multi-block", "multi-value", "no-bitmap-index", "nulls", "sorted-by-dimension", "utf16-order"],
    33: ["auto-scalar", "first-last", "sketches", "sketches-compressed"],
}


def segments_of(name, folder):
    subprocess.run(["tar", "--zstd", "-xf", SOURCE / "t/cases/segments" / f"{name}.tar.zst", "-C", folder], check=True)
    for archive in (folder / name).glob("*/*/index.zip"):
        with zipfile.ZipFile(archive) as packed:
            packed.extractall(archive.with_suffix(""))
    # One input of first-last has "" in its string pairs, which the output has lost.
    return sorted((folder / name).glob("in/*/index" if name == "first-last" else "out/*/index"))


@pytest.mark.parametrize("druid_release", CASES)
def test_druid_finds_the_same_values_and_indexes_in_every_encoding(druid_release, tmp_path):
    originals = [segment for name in CASES[druid_release] for segment in segments_of(name, tmp_path)]
    originals.append(tmp_path / "large")
    subprocess.run([BUILD / "t/format/tool", "large", json.dumps({"bitmap": {"type": "concise"}}), originals[-1]], check=True)
    groups = [[str(original)] + [f"{original}-{number}" for number in range(len(SPECS))] for original in originals]
    for number, spec in enumerate(SPECS, 1):
        pairs = [folder for group in groups for folder in (group[0], group[number])]
        subprocess.run([BUILD / "t/format/tool", "rewrite", json.dumps(spec), *pairs], check=True)

    subprocess.run([SOURCE / "t/lab/lab", "fetch"], env=os.environ | {"LAB_RELEASE": str(druid_release)}, check=True)
    jars = Path(os.environ.get("LAB_CACHE", Path.home() / ".cache/druid-lab")) / str(druid_release)
    opened = [f"--add-opens=java.base/{package}=ALL-UNNAMED"
              for package in ("java.nio", "java.lang", "sun.nio.ch", "jdk.internal.ref", "jdk.internal.misc")]
    result = subprocess.run(["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", *opened,
                             "-cp", f"{jars}/classes:{jars}/lib/*", SOURCE / "t/format/Compare.java",
                             *map(",".join, groups)], capture_output=True, text=True, timeout=900)
    assert result.stdout == f"{len(originals) * len(SPECS)} compared\n", result.stdout + result.stderr[-2000:]
