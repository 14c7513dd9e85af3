/* options.h: what an operator chooses about the files that tamp writes, and Druid's indexSpec can't say. */
#pragma once

enum format_choice {
    FORMAT_AUTO, /* v10 if an input is v10 */
    FORMAT_V9,
    FORMAT_V10,
};

/* How hard the encoders try. Any release of Druid reads the result of either. */
enum compression {
    COMPRESSION_FAST,
    COMPRESSION_SMALL,    /* files no larger than Druid's */
    COMPRESSION_QUICKEST, /* for spilled rows; it has no name, and so is no operator's choice */
};

/* In the order of the enums. */
#define FORMAT_CHOICE_NAMES "auto", "v9", "v10"
#define COMPRESSION_NAMES "fast", "small"

/* Zeroed, these are the defaults. */
struct file_options {
    enum format_choice format;
    enum compression compression;
};
