# A range key that the stored state lists first, and defaults that are written out, cause no rewrite.
steps:
  - ingest:
      interval: 2024-01-01/P1D
      state: >
        {"dimensionsSpec": {"dimensions": ["c", "a", "b"]},
         "partitionsSpec": {"type": "range", "partitionDimensions": ["c"], "targetRowsPerSegment": 1000}}
  - configure:
      wiki: |
        dimensionsSpec: {dimensions: [a, b, c]}
        tuningConfig: {partitionsSpec: {type: range, partitionDimensions: [c], targetRowsPerSegment: 1000}}
  - expect: {verdicts: {compacted: 1}}
  - configure:
      wiki: |
        dimensionsSpec:
          dimensions: [{type: string, name: a, multiValueHandling: SORTED_ARRAY, createBitmapIndex: true}, b, c]
        tuningConfig:
          indexSpec: {dimensionCompression: LZ4, bitmap: {type: roaring}}
          partitionsSpec: {type: range, partitionDimensions: [c], targetRowsPerSegment: 1000, assumeGrouped: false}
  - expect: {verdicts: {compacted: 1}}
  - configure:
      wiki: "tuningConfig: {partitionsSpec: {type: range, partitionDimensions: [c], targetRowsPerSegment: 1200}}"
  - expect: {at: 2024-01-01, verdict: due, code: state_differs, message: "partitionsSpec.targetRowsPerSegment: 1000 -> 1200"}
