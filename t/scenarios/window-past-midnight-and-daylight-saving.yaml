# The window opens on Saturday at 22:00 in Berlin. In that night the clocks go forward, so 05:00 comes an hour sooner.
clock: 2024-03-29T23:00Z
steps:
  - configure:
      wiki: "tamp: {shadow: true, windows: [{days: [sat], from: '22:00', to: '05:00', timeZone: Europe/Berlin}]}"
  - ingest: {interval: 2024-01-01/P1D, segments: 2}
  - expect: {at: 2024-01-01, verdict: outside_window, notBefore: 2024-03-30T21:00Z}
  - wait: PT27H59M
  - expect: {at: 2024-01-01, verdict: due, setting: tamp.shadow, rank: 1}
  - wait: PT1M
  - expect: {at: 2024-01-01, verdict: outside_window, notBefore: 2024-04-06T20:00Z}
  - expect: {tasks: 0}
