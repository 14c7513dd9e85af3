/* undo_plan.h: what must be published so that queries see the data as if some tasks had never run. Pure.
 *
 * It thinks in files, since a segment changes its id whenever a new version carries it over. Starting from what is
 * visible, it takes each task back, the last one first: the files that the task wrote go, and those that it read come
 * back. All others stay, which is how later appends survive. The result is published as one new version. */
#pragma once

#include "compactor/audit/undo_group.h"
#include "compactor/publish/visible_segments.h"
#include "segment/data_segment.h"

/* Widens a group's interval to the visible chunks at its edges, which an earlier undo may have left wider. */
struct interval undo_reach(const struct visible_segments *visible, struct interval interval);

struct undo_facts {
    const char *datasource;
    const struct undo_group *group;
    const struct past_tasks *tasks; /* all in the group's interval since it began, with their lineages */
    const struct row_list *rows;    /* all in that interval, used or not */
    const struct visible_segments *visible;
    struct interval_list allocated; /* of Druid's pending segments, which it lets no new version cut apart */
};

/* Borrows from the facts. */
struct undo_plan {
    struct {
        const struct segment_row **items; /* visible, and written by the tasks; in the order of segment_compare() */
        size_t count, capacity;
    } hidden;
    struct {
        const struct segment_row **items; /* one row of each file that comes back */
        size_t count, capacity;
    } restored;
    /* Those files, and tombstones where the new version has none of them. The commit adds what stays visible. */
    struct data_segment_list outputs;
};

/* Fails with ERROR_CONFLICT and the reason if the group can't be undone whole, and with ERROR_UNAVAILABLE if it is too
 * early to tell. Free the plan in either case. */
bool undo_plan_build(const struct undo_facts *facts, struct undo_plan *plan, struct error *err);
void undo_plan_free(struct undo_plan *plan);
