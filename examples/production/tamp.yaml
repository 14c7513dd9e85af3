# A cluster with authentication, TLS and S3.
database:
  conninfo: "service=druid"
overlord:
  urls: ["https://overlord-1.example.com:8281", "https://overlord-2.example.com:8281"]
  user: tamp
  passwordFile: /etc/tamp/password
  caFile: /etc/tamp/ca.pem
deepStorage:
  type: s3
  bucket: druid
  baseKey: segments
  region: eu-west-1
embedded:
  maxTasks: 2
  memory: 2GiB
  scratchDir: /var/cache/tamp
listen: 0.0.0.0:9470
api:
  tokenFile: /etc/tamp/token
log:
  format: json
maxSlots: 12
defaults:
  # Ingestion goes on appending while a task runs, provided that it sets this too.
  taskContext: {useConcurrentLocks: true}
  tuningConfig:
    indexSpec: {dimensionCompression: zstd, metricCompression: zstd}
