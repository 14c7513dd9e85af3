/* tampseg: inspects, dumps, verifies and merges segment files, with no database and no JVM. */
#include "cli/segments/commands.h"
#include "cli/terminal/command_line.h"
#include "common/log.h"
#include "coordinator/config/value.h"

enum segment_flag {
    FLAG_CONFIG = 1 << 0,
    FLAG_OUTPUT = 1 << 1,
    FLAG_MEMORY = 1 << 2,
    FLAG_THREADS = 1 << 3,
    FLAG_JSON = 1 << 4,
    FLAG_ABOUT = 1 << 5,
};

enum segment_command {
    SEGMENT_INSPECT,
    SEGMENT_DUMP,
    SEGMENT_VERIFY,
    SEGMENT_MERGE,
    SEGMENT_SERVE,
};

#define DEFAULT_MEMORY_BYTES (INT64_C(1) << 30)

static const struct command_syntax commands[] = {
    [SEGMENT_INSPECT] = {"inspect", "SEGMENT...", 1, SIZE_MAX, 0, "columns, types, encodings and sizes"},
    [SEGMENT_DUMP] = {"dump", "SEGMENT", 1, 1, 0, "the rows as JSON lines"},
    [SEGMENT_VERIFY] = {"verify", "SEGMENT...", 1, SIZE_MAX, 0, "read all; fail if one is damaged"},
    [SEGMENT_MERGE] = {"merge", "[-c FILE] -o FOLDER SEGMENT...", 1, SIZE_MAX,
                       FLAG_CONFIG | FLAG_OUTPUT | FLAG_MEMORY | FLAG_THREADS, "write FOLDER/0, FOLDER/1, ..."},
    [SEGMENT_SERVE] = {"serve", "", 0, 0, 0, "merge for tamp's extension on a Druid worker"},
};

static bool (*const runners[])(const struct segment_arguments *, struct segment_files *, struct error *) = {
    [SEGMENT_INSPECT] = command_inspect, [SEGMENT_DUMP] = command_dump,   [SEGMENT_VERIFY] = command_verify,
    [SEGMENT_MERGE] = command_merge,     [SEGMENT_SERVE] = command_serve,
};

static const struct option_syntax options[] = {
    {FLAG_CONFIG, 'c', "config", "FILE", "merge as this datasource file says"},
    {FLAG_OUTPUT, 'o', "output", "FOLDER", "where merge writes; new or empty"},
    {FLAG_MEMORY, 0, "memory", "BYTES", "the most that merge may take; default: 1GiB"},
    {FLAG_THREADS, 0, "threads", "N", "for merge; default: one for each CPU"},
    {FLAG_JSON, 0, "json", NULL, "print JSON"},
    {FLAG_ABOUT, 'h', "help", NULL, "print this text"},
    {FLAG_ABOUT, 'V', "version", NULL, "print the release"},
};

/* Read as the same limits are in tamp.yaml. */
static const struct option memory_option = {"memory", OPTION_BYTES,
                                            OPTION_FIELD(struct segment_arguments, memory_bytes), .min = "1MiB"};
static const struct option threads_option = {"threads", OPTION_INTEGER, OPTION_FIELD(struct segment_arguments, threads),
                                             .min = "1", .max = "1024"};

static bool take_option(const struct option_syntax *option, const char *value, void *context, struct error *err)
{
    struct segment_arguments *arguments = context;
    if (option->flag == FLAG_CONFIG)
        arguments->config_file = value;
    if (option->flag == FLAG_OUTPUT)
        arguments->output_folder = value;
    if (option->flag != FLAG_MEMORY && option->flag != FLAG_THREADS)
        return true;
    struct json *read =
        value_read(&(struct option_reader){0}, option->flag == FLAG_MEMORY ? &memory_option : &threads_option, value,
                   arguments, err);
    if (read == NULL)
        return error_wrap(err, "--%s", option->name);
    json_free(read);
    return true;
}

static const struct program_syntax program = {
    .name = "tampseg",
    .help_head = "Usage: tampseg [--json] COMMAND SEGMENT...\n"
                 "Reads, checks and merges the files of Apache Druid's segments.\n",
    .help_foot = "A SEGMENT is a folder of segment files, or an index.zip.\n"
                 "Exit status: 0 success, 1 a failure or damage, 2 wrong usage or config. See tampseg(1).\n",
    .commands = commands,
    .command_count = COUNT_OF(commands),
    .options = options,
    .option_count = COUNT_OF(options),
    .general_options = FLAG_JSON,
    .take_option = take_option,
};

static bool run(int argc, char **argv, struct segment_arguments *arguments, struct error *err)
{
    struct command_line line;
    bool ok = command_line_parse(&program, argc, argv, arguments, &line, err);
    arguments->json = (line.options & FLAG_JSON) != 0;
    if (!ok)
        return false;
    if (line.wants_help || line.wants_version)
        return command_line_print_about(&program, &line, err);
    if (line.command == SEGMENT_MERGE && (arguments->output_folder == NULL || arguments->output_folder[0] == '\0')) {
        error_fill(err, ERROR_CONFIG, "\"merge\" needs a folder to write to");
        return command_line_refuse(&program, line.command, err);
    }
    arguments->segments = line.operands;
    arguments->segment_count = line.operand_count;

    struct segment_files files = {0};
    ok = runners[line.command](arguments, &files, err);
    segment_files_clear(&files);
    return ok;
}

int main(int argc, char **argv)
{
    /* What the libraries below would log, a command reports in its own words. */
    log_configure(&(struct log_options){.level = LOG_LEVEL_ERROR});
    struct segment_arguments arguments = {.memory_bytes = DEFAULT_MEMORY_BYTES};
    struct error err = {0};
    if (run(argc, argv, &arguments, &err))
        return EXIT_SUCCESS;
    return err.kind == ERROR_NONE ? EXIT_FAILURE : command_line_report(&err, arguments.json);
}
