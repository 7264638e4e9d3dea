/* Runs a server and its clients in one thread, on a simulated network and clock. Each run is a
 * process of its own, and depends on nothing but its seed. */
#include "channel/libgcrypt.h"
#include "os/options.h"
#include "scenarios.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { SEEDS_OF_EACH = 4 };

static void prepare(unsigned long long seed)
{
    events_init(seed);
    REQUIRE(nh_crypto_init(), "the libraries do not start");
}

static bool run(const char *program, const struct scenario *scenario, unsigned long long seed)
{
    int status = -1;

    fflush(stdout);
    if (fork() == 0) {
        prepare(seed);
        scenario->run();
        _exit(STATUS_DONE);
    }
    wait(&status);
    if (status != 0)
        printf("    to replay: %s --scenario %s --seed %llu -v\n", program, scenario->name, seed);
    return status == 0;
}

int main(int argc, char **argv)
{
    static const struct scenario chaos = {"chaos", run_chaos};
    struct opt name = {.name = "scenario",
                       .takes = "NAME",
                       .help = "`chaos` by default; `all` adds the others, for the first seeds"};
    struct opt seed = {.name = "seed", .takes = "N", .help = "the first seed (default: 1)"};
    struct opt seeds = {.name = "seeds", .takes = "N", .help = "how many (default: 1)"};
    struct opt seconds = {.name = "seconds", .takes = "N", .help = "or as many as fit that time"};
    struct opt boards = {.name = "fleet", .takes = "N", .help = "measure a fleet of that size"};
    struct opt verbose = {.name = "verbose", .letter = "v", .help = "print faults, users and logs"};

    program_name = "simulate";
    command_name = "";
    options_parse(argc, argv,
                  (struct opt *[]){&name, &seed, &seeds, &seconds, &boards, &verbose, NULL},
                  "Simulates a fleet; by default with random faults.", "simulate --seeds 100");
    is_verbose = verbose.count > 0;

    const unsigned long long first = option_number(&seed, 0, UINT64_MAX / 2, 1);
    const unsigned long long count = option_number(&seeds, 1, UINT32_MAX, seconds.count ? ~0U : 1);
    const time_t end = time(NULL) + (time_t)option_number(&seconds, 1, INT32_MAX, INT32_MAX);
    unsigned results[2] = {0};

    if (boards.count) {
        prepare(first);
        measure_fleet((unsigned)option_number(&boards, 1, 1000000, 0));
        fflush(stdout);
        _exit(STATUS_DONE);
    }
    for (unsigned long long i = first; i < first + count && time(NULL) < end; i++) {
        const char *wanted = name.count ? name.value : chaos.name;
        const bool takes_all = strcmp(wanted, "all") == 0;

        if (takes_all || strcmp(wanted, chaos.name) == 0)
            results[run(argv[0], &chaos, i)]++;
        for (const struct scenario *one = scenarios; one->name; one++)
            if ((takes_all && i < first + SEEDS_OF_EACH) || strcmp(wanted, one->name) == 0)
                results[run(argv[0], one, i)]++;
    }
    printf("%u passed, %u failed\n", results[true], results[false]);
    return results[false] > 0 || results[true] == 0;
}
