#include "events.h"

#include <sodium.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct event {
    uint64_t time, order;
    void (*run)(void *subject);
    void *subject;
};

uint64_t now;
bool is_verbose;

static uint64_t random_state;
static struct event *heap;
static size_t count, capacity;

/* SplitMix64. */
static uint64_t next_random(void)
{
    uint64_t mixed = random_state += 0x9e3779b97f4a7c15;

    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
}

uint64_t draw(uint64_t least, uint64_t most)
{
    return least + next_random() % (most - least + 1);
}

bool one_in(unsigned choices)
{
    return draw(1, choices) == 1;
}

static const char *generator_name(void)
{
    return "simulated";
}

static uint32_t random_word(void)
{
    return (uint32_t)next_random();
}

static void random_bytes(void *bytes, size_t len)
{
    while (len > 0)
        ((uint8_t *)bytes)[--len] = (uint8_t)next_random();
}

void events_init(uint64_t seed)
{
    static randombytes_implementation generator = {
        .implementation_name = generator_name, .random = random_word, .buf = random_bytes};

    random_state = seed;
    randombytes_set_implementation(&generator);
}

void *allocate(size_t size)
{
    void *memory = calloc(1, size + 1);

    REQUIRE(memory, "out of memory");
    return memory;
}

static bool is_before(const struct event *a, const struct event *b)
{
    return a->time != b->time ? a->time < b->time : a->order < b->order;
}

void after(uint64_t delay, void (*event)(void *subject), void *subject)
{
    static uint64_t order;
    const struct event added = {now + delay, order++, event, subject};
    size_t at = count++;

    if (count > capacity) {
        capacity = 2 * count;
        heap = realloc(heap, capacity * sizeof *heap);
        REQUIRE(heap, "out of memory");
    }
    for (; at > 0 && is_before(&added, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = added;
}

static struct event take_first(void)
{
    const struct event first = heap[0], last = heap[--count];
    size_t at = 0;

    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_before(&heap[child + 1], &heap[child]);
        if (!is_before(&heap[child], &last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

void run_for(uint64_t duration)
{
    const uint64_t end = now + duration;

    while (count > 0 && heap[0].time <= end) {
        const struct event event = take_first();

        now = event.time;
        event.run(event.subject);
    }
    now = end;
}

__attribute__((format(printf, 1, 0))) static void print_line(const char *format, va_list args)
{
    printf("at %.3f s: ", (double)now / SECOND);
    vprintf(format, args);
    putchar('\n');
    fflush(stdout);
}

void trace(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    if (is_verbose)
        print_line(format, args);
    va_end(args);
}

void violated(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    print_line(format, args);
    va_end(args);
    _exit(STATUS_FAILED);
}
