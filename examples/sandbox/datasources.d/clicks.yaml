# Keeps its chunks, and leaves the newest day alone.
dataSource: clicks
tuningConfig:
  indexSpec: {dimensionCompression: zstd}
