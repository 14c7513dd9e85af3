# A message shows 80 bytes of a value, and never half a character.
steps:
  - ingest: {interval: 2024-01-01/P1D, state: "{}"}
  - configure:
      wiki: "dimensionsSpec: {dimensions: [x語語語語語語語語語語語語語語語語語語語語語語語語語語語語語語]}"
  - expect: {at: 2024-01-01, message: 'null -> ["x語語語語語語語語語語語語語語語語語語語語語語語語語...'}
