# The least that compacts a Druid. The database is the one that the PG* variables name.
overlord:
  urls: ["http://localhost:8081"]
