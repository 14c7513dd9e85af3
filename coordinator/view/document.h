/* document.h: what the files behind view.h share. Every document is a head, one list, and the plan's problems. */
#pragma once

#include "common/json_writer.h"
#include "coordinator/plan/schedule/run_request.h"
#include "coordinator/view/view.h"

struct view {
    struct view_source source;
    struct view_query query;
    const struct datasource_plan *const *datasources; /* those that the query selects */
    size_t datasource_count;

    struct json_writer json;
    struct arena scratch; /* emptied before each item */
    int64_t seen;         /* items of the list so far, on the page or not */

    /* How far the list has got. Each document uses what it needs; all start at 0. */
    struct {
        unsigned pass;
        size_t datasource;
        size_t index;
    } cursor;

    /* An item that is too long for one piece, and whose list `continue_item` goes on with. */
    bool item_is_open;
    struct interval_description description;
    int64_t segments_written;

    struct state_use *state_uses; /* of the datasource whose states are being listed; on the heap */
    struct task_list tasks;       /* the part of the list that is in hand, or the one task */
    int64_t task_total;
    struct request_list requests;
    struct gain_list gains;
    struct request run; /* of a dry run */
    struct run_walk walk;

    bool begun, ended;
    struct error failure; /* ends the document */
};

struct document {
    const char *list_key; /* NULL if the head is all */
    /* Looks up what the document starts with. May be NULL. */
    bool (*open)(struct view *view, struct error *err);
    /* Members before the list. May be NULL. */
    void (*write_head)(struct view *view);
    /* Moves the cursor on, and writes the items that it passes if view_takes_item() agrees. False at the end. */
    bool (*advance)(struct view *view);
    /* Called in place of `advance` while `item_is_open`. May be NULL. */
    void (*continue_item)(struct view *view);
};

extern const struct document status_document, candidates_document, explain_document, states_document, tasks_document,
    task_document, strips_document, requests_document, dry_run_document, gains_document;

/* Counts one more item of the list, and tells whether it is on the page that was asked for. */
bool view_takes_item(struct view *view);
/* The datasource under the cursor, which moves on; NULL at the end. */
const struct datasource_plan *view_next_datasource(struct view *view);
/* Puts the cursor at the start of the next pass through the list. False if `last_pass` has just ended. */
bool view_next_pass(struct view *view, unsigned last_pass);

/* null for 0, which stands for "never" in plans and records. */
void view_write_instant(struct json_writer *json, const char *key, int64_t instant_ms);
void view_write_interval(struct json_writer *json, const char *key, struct interval interval);
void view_write_strings(struct json_writer *json, const char *key, const char *const *strings, size_t count);
/* "losses". */
void view_write_losses(struct json_writer *json, struct loss_summary losses);
/* A difference's members, into an open object. */
void view_write_difference(struct json_writer *json, const struct difference *difference);
/* A gain's members, into an open object. */
void view_write_gain(struct json_writer *json, const struct gain *gain);
/* "gains": of the datasource or, with NULL, of all, since the ledger began. */
void view_write_total_gain(struct view *view, const char *datasource);
/* A task's members without its report, into an open object. */
void view_write_task(struct json_writer *json, const struct task_record *task);
/* Adds a page of the tasks that the filter selects to `tasks`: from the ledger if the history lacks some,
 * and the ledger is within reach. */
bool view_find_tasks(const struct view *view, const struct task_filter *filter, struct task_page page,
                     struct task_list *tasks, struct error *err);
/* "runs": the open ones, with the work that each still waits for. */
void view_write_runs(struct view *view);
/* "errors" and "warnings". */
void view_write_problems(struct view *view);
