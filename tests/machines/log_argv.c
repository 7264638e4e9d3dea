/* Preloaded into every program of a test machine, it records what `ps` could have shown. */
#include <stdio.h>

__attribute__((constructor)) static void log_arguments(int argc, char **argv)
{
    FILE *log = fopen("/dev/shm/argv", "ae");

    for (int i = 0; log && i < argc; i++)
        fprintf(log, "%s%c", argv[i], i + 1 < argc ? ' ' : '\n');
    if (log)
        fclose(log);
}
