/* storage.h: deep storage, local or S3. Every call blocks, has a deadline, and is safe from any thread.
 * A task writes only below a prefix of its own, so what it left behind can be found from its id alone. */
#pragma once

#include "common/buffer.h"
#include "common/json.h"
#include "compactor/storage/options.h"
#include "segment/file/container/archive.h"

/* Options travel to a task's child process as JSON. The strings of the result borrow from `json`. */
struct json *storage_options_to_json(const struct storage_options *options);
struct storage_options storage_options_from_json(const struct json *json);

struct storage;

/* Copies the options, and asks no server. For S3 it may read a profile's region. */
struct storage *storage_open(const struct storage_options *options, struct error *err);
/* They live as long as the storage. */
const struct storage_options *storage_options_of(const struct storage *storage);
/* For one more holder, who closes it too. */
struct storage *storage_retain(struct storage *storage);
/* Accepts NULL. */
void storage_close(struct storage *storage);
/* What one process has found serves the next, so that not every task asks a server for credentials. The JSON holds
 * secrets, is the caller's, and is NULL for a storage that needs none. Neither call blocks. */
struct json *storage_export_credentials(struct storage *storage);
void storage_import_credentials(struct storage *storage, const struct json *json);
/* Writes and removes a probe, to show that a task could. A local directory that is missing stays so.
 * Like storage_push(), it fails with the hold HOLD_WEAKER_ENCRYPTION if what it writes would be less well encrypted
 * than something that this storage has fetched. */
bool storage_check(struct storage *storage, struct error *err);

/* ERROR_UNSUPPORTED, with the reason, unless storage_fetch() knows this kind of loadSpec. */
bool storage_can_fetch(const struct storage *storage, const struct json *load_spec, struct error *err);
/* Makes a segment's files readable, and adds the folder that holds them to `folder`: the segment's own where it is
 * local and not zipped, else the target's, even if they went to its memory. ERROR_LIMIT if the files would take more
 * than its `max_bytes`; a zip from S3 lies beside them while it is unpacked. ERROR_UNSUPPORTED if the segment is beyond
 * tamp's permissions or region. */
bool storage_fetch(struct storage *storage, const struct json *load_spec, struct unpack_target target,
                   struct buffer *folder, struct error *err);

/* Learns how the segment is encrypted, as fetching it would. */
bool storage_note_encryption(struct storage *storage, const struct json *load_spec, struct error *err);

/* Whether a segment's files are there, without reading them. ERROR_NOT_FOUND if not; else as storage_can_fetch(). */
bool storage_find(struct storage *storage, const struct json *load_spec, struct error *err);

/* Stores the segment files in `folder`, which may be moved away, as output `number` of the task: durable, and in
 * place all at once, except that loose files in S3 arrive one by one. Returns the loadSpec, which the caller owns. */
struct json *storage_push(struct storage *storage, const char *datasource, const char *task_id, unsigned number,
                          const char *folder, struct archive_options zipping, struct error *err);
/* Removes all that the task pushed or began to push. The caller has made sure that no segment row names any of it. */
bool storage_remove_task(struct storage *storage, const char *datasource, const char *task_id, struct error *err);
/* Keeps a copy of a task's final report, apart from all segments. It is not synced, since the ledger has it too. */
bool storage_put_report(struct storage *storage, const char *datasource, const char *task_id, const char *json,
                        struct error *err);
