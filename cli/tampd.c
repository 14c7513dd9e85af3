/* tampd: arguments and exit status. */
#include "compactor/runner/embedded/embedded.h"
#include "coordinator/daemon/daemon.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    EXIT_USAGE = 2
};

static const char usage[] = "Usage: tampd [-c FILE] [--once]\n"
                            "Compacts the segments of an Apache Druid. Runs in the foreground, and logs to stderr.\n"
                            "\n"
                            "  -c, --config FILE  the config; else $TAMP_CONFIG, else " SYSCONFDIR "/tamp/tamp.yaml\n"
                            "      --once         exit when nothing runs and nothing can start; 1 if a task failed\n"
                            "  -h, --help         show this\n"
                            "  -V, --version      show the version\n"
                            "\n"
                            "SIGHUP reloads the config, and SIGTERM stops. See tampd(8) and tamp.yaml(5).\n";

static int run(const char *config_option, bool once)
{
    bool chosen, threads_remain;
    struct daemon_options options = {.config_path = config_path(config_option, &chosen), .once = once};
    struct error err;
    int status = EXIT_SUCCESS;
    if (!daemon_run(&options, &threads_remain, &err)) {
        log_failure(LOG_LEVEL_ERROR, "stopped", &err);
        status = err.kind == ERROR_CONFIG ? EXIT_USAGE : EXIT_FAILURE;
    }
    if (threads_remain)
        _exit(status);
    return status;
}

static int refuse_usage(void)
{
    fputs("Try \"tampd --help\".\n", stderr);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], EMBEDDED_CHILD_ARGUMENT) == 0)
        return embedded_child_main();

    static const struct option options[] = {
        {"config", required_argument, NULL, 'c'},
        {"once", no_argument, NULL, '1'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {0},
    };
    const char *config_option = NULL;
    bool once = false;
    for (int option; (option = getopt_long(argc, argv, "c:hV", options, NULL)) != -1;) {
        switch (option) {
        case 'c':
            config_option = optarg;
            break;
        case '1':
            once = true;
            break;
        case 'h':
            fputs(usage, stdout);
            return EXIT_SUCCESS;
        case 'V':
            puts("tampd " PACKAGE_VERSION);
            return EXIT_SUCCESS;
        default:
            return refuse_usage();
        }
    }
    if (optind == argc)
        return run(config_option, once);
    fputs("tampd: it takes no arguments; name the config with -c\n", stderr);
    return refuse_usage();
}
