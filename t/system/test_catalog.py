"""A running tampd's catalog follows the database through failover and wraparound."""

import json
import re
import shutil
import signal
from dataclasses import replace

from harness.postgres import Postgres
from harness.proxy import Proxy
from harness.segments import chunk, day
from harness.tamp import Tamp, tampctl


def wait_for_days(tamp, *days):
    def seen():
        reply = tamp.ctl("--json", "candidates", status=None).stdout
        return '"daemon"' in reply and set(re.findall(r'"interval": ?"([^"]+)"', reply)) == {day(n) for n in days}

    tamp.daemons[-1].wait_until(seen, f"days {days} to be the candidates", 60)


def start(tamp):
    tamp.manage("wiki", tamp={"shadow": True})
    tamp.start()


def make_standby(standby, database):
    """A copy of the database's server as it is now, which gets no later change."""
    standby.stop()
    shutil.rmtree(standby.folder / "data")
    standby.run_tool("pg_basebackup", "-D", "data", "--no-sync", "--checkpoint=fast", "-d", database.conninfo)
    (standby.folder / "data" / "standby.signal").touch()
    standby.start()


def place_of(database, number):
    return database.query("SELECT ctid, xmin::text::int8 FROM druid_segments WHERE start = %s", day(number)[:24])[0]


def test_a_leader_does_not_plan_by_a_replica_that_its_loader_was_left_on(tmp_path):
    with Postgres() as primary, Postgres() as replica, Proxy(replica.port) as proxy:
        database = primary.new_database()
        database.insert_segments(chunk("wiki", day(1), 1))
        make_standby(replica, database)
        database.insert_segments(chunk("wiki", day(2), 1))  # never reaches the replica
        with Tamp(tmp_path, database.through(proxy.port)) as tamp:
            start(tamp)
            wait_for_days(tamp, 1)
            proxy.target_port = primary.port  # for new connections, as when a name is moved
            wait_for_days(tamp, 1, 2)


def test_renamed_tables_are_found_by_their_settings_and_make_no_sandbox(tamp, database, overlord):
    database.insert_segments(chunk("wiki", day(1), 2))
    database.query("""ALTER TABLE druid_rules RENAME TO retention; ALTER TABLE druid_pendingsegments RENAME TO waiting;
                      ALTER TABLE druid_upgradesegments RENAME TO carried""")
    tamp.manage("wiki")
    assert not tamp.json("status")["sandbox"]
    warnings = tamp.ctl("check", "--live").stderr
    assert all(each in warnings for each in ("druid_pendingsegments", "druid_upgradesegments", "database.tables"))

    tamp.configure(database={"tables": {"rules": "Retention", "pendingSegments": "waiting", "upgradeSegments": "carried"}})
    assert not tamp.ctl("check", "--live").stderr
    database.query("INSERT INTO retention VALUES ('1', 'wiki', '1', %s)", b'[{"type": "dropForever"}]')
    assert tamp.verdicts() == ["excluded"]
    database.query("DELETE FROM retention")
    tamp.once()
    assert tamp.outcomes() == ["succeeded"]


def test_failover_to_a_standby_that_uses_the_same_xid_and_slot_for_another_row(tmp_path):
    with Postgres() as primary, Postgres("autovacuum=off") as standby, Proxy(primary.port) as proxy:
        database = primary.new_database()
        database.insert_segments(chunk("wiki", day(1), 1))
        make_standby(standby, database)

        with Tamp(tmp_path, database.through(proxy.port)) as tamp:
            start(tamp)
            wait_for_days(tamp, 1)
            database.query("SELECT txid_current()")  # leaves the standby at least one id to catch up
            database.insert_segments(chunk("wiki", day(2), 1))  # never reaches the standby
            lost_place = place_of(database, 2)
            wait_for_days(tamp, 1, 2)

            primary.stop(signal.SIGQUIT)
            promoted = database.through(standby.port)
            assert "wiki" in tampctl("-d", promoted.conninfo, "--local", "status").stdout  # a standby can be read
            promoted.query("SELECT pg_promote()")
            while promoted.query("SELECT txid_current()")[0][0] < lost_place[1] - 1:
                pass
            promoted.insert_segments(chunk("wiki", day(3), 1))
            assert place_of(promoted, 3) == lost_place
            proxy.target_port = standby.port
            wait_for_days(tamp, 1, 3)


def test_polls_stay_incremental_across_xid_wraparound(tmp_path):
    last_xid = 2**32 - 1
    with Postgres("autovacuum=off") as server:
        database = server.new_database()
        database.insert_segments(chunk("wiki", day(1), 50))
        database.query("VACUUM FREEZE")
        server.stop()
        first_xid = str(last_xid - 500)
        server.run_tool("pg_resetwal", "--next-transaction-id", first_xid, "--oldest-transaction-id", first_xid, "data")
        status_file = server.folder / "data" / "pg_xact" / "0FFF"
        status_file.write_bytes(bytes(256 * 1024))
        shutil.chown(status_file, server.folder.owner())
        server.start()

        with Tamp(tmp_path, database) as tamp:
            start(tamp)
            database.insert_segments(chunk("wiki", day(2), 1))
            wait_for_days(tamp, 1, 2)
            late = database.connect()
            late.cursor().execute("BEGIN; DELETE FROM druid_segments WHERE start = %s", (day(2)[:24],))
            database.query("DO $$ BEGIN WHILE txid_current() <= %s LOOP COMMIT; END LOOP; END $$", last_xid)
            database.insert_segments(chunk("wiki", day(3), 1))
            assert place_of(database, 3)[1] < 100 < place_of(database, 2)[1]
            wait_for_days(tamp, 1, 2, 3)

            def fetches_only_the_touched_row():
                database.query("UPDATE druid_segments SET used = true WHERE start = %s", day(3)[:24])
                return "\ntamp_poll_rows 1\n" in tamp.get("/metrics")

            tamp.daemons[-1].wait_until(fetches_only_the_touched_row, "a poll of one row")
            late.cursor().execute("COMMIT")
            late.close()
            wait_for_days(tamp, 1, 3)


def test_a_wrong_password_gets_a_hint_and_is_not_shown():
    with Postgres() as server:
        database = server.new_database()
        database.query("CREATE ROLE reader LOGIN PASSWORD 'right'; GRANT SELECT ON druid_segments TO reader")
        (server.folder / "data" / "pg_hba.conf").write_text("host all druid all trust\nhost all all all scram-sha-256\n")
        server.stop()
        server.start()
        conninfo = replace(database, user="reader").conninfo
        message = tampctl("-d", f"{conninfo} password=hunter2", "--local", "status", status=1).stderr
        assert "check the user and password" in message and "hunter2" not in message
        tampctl("-d", f"{conninfo} password=right", "--local", "status")


def test_a_change_too_large_for_one_instalment_arrives_whole(tamp, database):
    database.query("""
        INSERT INTO druid_segments (id, datasource, created_date, start, "end", partitioned, version, used, payload,
                                    used_status_last_updated)
        SELECT name || n, name, '', '', '', true, 'v', true, convert_to(format(
            '{"dataSource": "%%s", "interval": "%%s", "version": "v", "shardSpec": {"type": "linear", "partitionNum": %%s}}',
            name, %s, n), 'UTF8'), ''
        FROM unnest('{a,b,c}'::text[]) AS name, generate_series(1, 50000) AS n""", day(1))
    daemon = tamp.start()

    def wait_for_segments(count):
        def counts():
            reply = json.loads(tamp.ctl("--json", "status", status=None).stdout or "{}")
            return reply.get("source") == "daemon" and [each["segments"] for each in reply["dataSources"]]
        daemon.wait_until(lambda: counts() == [count] * 3, f"{count} segments in each datasource")

    daemon.wait_for_log("catalog_loaded")
    wait_for_segments(50000)
    database.query("UPDATE druid_segments SET used = false WHERE id IN ('a1', 'b1', 'c1')")
    wait_for_segments(49999)
    tamp.wait_for_polls(1)
