#include "cli/control/command_scratch.h"

#include "common/file.h"

enum {
    STOP_SIGNAL = SIGUSR1
};

static void *clean_up_on_signal(void *context)
{
    const struct command_scratch *scratch = context;
    int number = 0;
    sigwait(&scratch->signals, &number);
    if (number == STOP_SIGNAL)
        return NULL;
    /* The merge goes on meanwhile, and may add a file to a folder that is being removed. */
    for (int tries = 0; tries < 3 && !file_remove_tree(scratch->folder.path, &(struct error){0}); tries++)
        continue;
    pthread_sigmask(SIG_UNBLOCK, &scratch->signals, NULL);
    raise(number);
    return NULL;
}

bool command_scratch_make(struct command_scratch *scratch, const char *base, struct error *err)
{
    *scratch = (struct command_scratch){0};
    scratch_sweep(base);
    /* tampd's own folder is often closed to the person who runs this. */
    if (!scratch_make(base, &scratch->folder, err) &&
        (err->kind != ERROR_DENIED || !scratch_make(NULL, &scratch->folder, err)))
        return false;
    sigemptyset(&scratch->signals);
    sigaddset(&scratch->signals, SIGINT);
    sigaddset(&scratch->signals, SIGTERM);
    sigaddset(&scratch->signals, STOP_SIGNAL);
    pthread_sigmask(SIG_BLOCK, &scratch->signals, NULL);
    if (pthread_create(&scratch->thread, NULL, clean_up_on_signal, scratch) == 0)
        return true;
    scratch_remove(&scratch->folder);
    return error_set(err, ERROR_FAILED, "can't start a thread");
}

void command_scratch_remove(struct command_scratch *scratch)
{
    pthread_kill(scratch->thread, STOP_SIGNAL);
    pthread_join(scratch->thread, NULL);
    scratch_remove(&scratch->folder);
    pthread_sigmask(SIG_UNBLOCK, &scratch->signals, NULL);
}
