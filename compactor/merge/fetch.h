/* fetch.h: makes the inputs' files readable, and reads their headers. The output's columns depend on every header, so
 * all inputs are fetched before any segment is written. If they don't fit into the scratch folder together, and the
 * config drops enough for the rest to fit, each is removed after every step that reads it and fetched again for the
 * next; unless spill/early.h needs each only once.
 *
 * Zips that are small beside the memory are unzipped into it, which spares writing and removing their files. That takes
 * nothing from the rows: once those are weighed, the files move to the scratch folder unless both fit with ease. */
#pragma once

#include "compactor/merge/merger.h"

struct fetcher;

/* ERROR_LIMIT if the request alone shows that the scratch folder is too small. Touches no file. */
bool fetch_check_room(const struct merger *merger, struct error *err);

/* Sets the merger's `fetches_again`. */
struct fetcher *fetcher_new(struct merger *merger);
void fetcher_free(struct fetcher *fetcher);
/* The inputs up to `end` that are not fetched yet. Sets the merger's `headers` and `fetched_count`. */
bool fetch_inputs(struct fetcher *fetcher, size_t end, struct error *err);
/* Begins to download those, and returns; see prefetch.h. */
bool fetch_ahead(struct fetcher *fetcher, size_t end, struct error *err);

/* For the later steps, and safe from any thread that has the input to itself. Opens it, and fetches it if need be. */
bool fetch_open_input(struct merger *merger, struct input *input, struct error *err);
/* Closes it unless it stays open, and removes its files unless they stay. */
bool fetch_leave_input(struct merger *merger, struct input *input, struct error *err);
/* How many inputs a step may have at once, if it would like `wanted`. */
size_t fetch_window(const struct merger *merger, size_t wanted);

/* Of all the inputs that are in memory. */
int64_t fetch_unzipped_bytes(const struct merger *merger);
/* Moves those. The merger's `headers` are then void. */
bool fetch_move_to_scratch(struct merger *merger, struct error *err);

/* Closes them all, and removes those that were fetched into the scratch folder. Safe from any thread. */
bool fetch_release_inputs(struct merger *merger, struct error *err);
