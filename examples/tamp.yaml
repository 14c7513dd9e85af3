## The settings of tampd and tampctl. Every key is optional, and tamp.yaml(5) describes them all.
## To set one, remove the single # before it and before its heading. Then run `tampctl check --live`.
## A datasource is managed once it has a file in datasources.d; `tampctl import` writes those from Druid's own configs.

## Druid's metadata store. Keep the password in a file that `passfile` names.
#database:
#  conninfo: "host=postgres.example.com dbname=druid user=tamp passfile=/etc/tamp/pgpass"
#  tableBase: druid
#  ledgerSchema: tamp

## Without an Overlord, tampd judges and reports, but starts nothing.
#overlord:
#  urls: ["http://overlord-1.example.com:8081", "http://overlord-2.example.com:8081"]
#  user: tamp
#  passwordFile: /etc/tamp/password
#  caFile: /etc/tamp/ca.pem

## Where the embedded runner writes segments. The systemd unit needs a ReadWritePaths= for this folder.
#deepStorage:
#  type: local
#  directory: /srv/druid/segments

## The read-only API, the metrics and the status page.
#listen: 127.0.0.1:9470

#pollPeriod: PT30S

## The default is a tenth of the workers' capacity.
#maxSlots: 8

## Fills the keys that a datasource's file leaves out.
#defaults:
#  taskContext: {useConcurrentLocks: true}
#  tamp: {maxAttempts: 5}
