# For a database in which no Druid has run, such as the one that ./run makes. It needs no Overlord: the embedded runner
# merges the segments and publishes them itself.
deepStorage: {type: local, directory: segments}
pollPeriod: PT1S
