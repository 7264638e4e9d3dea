#include "scenarios.h"

#include <stdio.h>

#define DAY (86400 * SECOND)
#define MEGABYTE 1e6

static void boot(void *subject)
{
    daemon_start(subject);
    target_start(subject);
}

/* The boards start within that time. */
static void start_fleet(const struct settings *settings, uint64_t spread)
{
    fleet.server_is_steady = true;
    boot(&fleet.server);
    for (unsigned i = 0; i < fleet.board_count; i++) {
        fleet.boards[i].site.settings = settings;
        after(draw(0, spread), boot, &fleet.boards[i].site);
    }
    run_for(spread + 10 * SECOND);
}

static struct board *start_one_board(const char *server_options, const char *board_options)
{
    fleet_init(1, server_settings("%s", server_options), 990);
    start_fleet(board_settings("%s", board_options), 0);
    return fleet.boards;
}

static struct visit *ask(struct board *board, enum route route)
{
    return visit_start(
        (struct visit){.board = board, .route = route, .request_len = 100, .answer_len = 100});
}

static unsigned count_lines(void)
{
    return router_of(&fleet.server)->links.in_state[LINK_LINE];
}

static double megabytes_a_day(uint64_t bytes, uint64_t duration)
{
    return (double)bytes / MEGABYTE * DAY / (double)duration;
}

/* The server's packets on the spares are lost for a moment, just as a user comes. */
static void delayed_spare(void)
{
    struct board *board = start_one_board("--spare 1", EXPOSES LISTENS);

    for (unsigned i = 0; i < 4; i++) {
        run_for(draw(3, 20) * SECOND);
        EACH_LINK_OF (sock, board->site.host) {
            if (!peer_of(board)->links.line ||
                peer_of(board)->links.line->address.v4.sin_port != sock->local.sin_port)
                sock->peer->stalled_until = now + 150 * MS;
        }
        visit_start((struct visit){.board = board,
                                   .route = i % 2 ? FORWARD : PUBLISHED,
                                   .request_len = i < 2 ? 0 : 100,
                                   .hold = SECOND,
                                   .must_succeed = true});
        run_for(5 * SECOND);
    }
    visits_require_ended();
}

/* One peer holds all the idle streams that it may. */
static void greedy_peer(void)
{
    fleet_init(100, server_settings("--spare 1"), 980);
    start_fleet(board_settings(EXPOSES LISTENS "--spare 0"), SECOND);
    for (unsigned i = 1; i < fleet.board_count; i++)
        fleet.boards[i].is_sheltered = true;
    for (unsigned i = 0; i < 480; i++) {
        visit_start((struct visit){.board = fleet.boards, .request_len = 4, .hold = DAY});
        run_for(10 * MS);
    }
    run_for(30 * SECOND);

    const uint64_t dialled = links_dialled;

    run_for(120 * SECOND);
    REQUIRE(links_dialled - dialled < 10, "the fleet made %u handshakes in two idle minutes",
            (unsigned)(links_dialled - dialled));
    for (unsigned i = 1; i < fleet.board_count; i++) {
        const struct visit *visit = ask(&fleet.boards[i], SOCKS);

        run_for(SECOND);
        REQUIRE(visit->result == WHOLE, "%s cannot be reached", visit->board->name);
    }
}

/* More boards than fit. With `listens`, each wants a spare of its own too. */
static void run_crowd(const char *options, double most_megabytes)
{
    enum { BOARDS = 160, DESCRIPTORS = 240 };
    uint64_t traffic[BOARDS];
    bool was_online[BOARDS];

    fleet_init(BOARDS, server_settings("--spare 1"), DESCRIPTORS);
    fleet.is_large = true;
    start_fleet(board_settings("%s", options), 2 * SECOND);
    run_for(300 * SECOND);
    REQUIRE(count_lines() >= DESCRIPTORS / 2, "only %u boards are online", count_lines());
    for (unsigned i = 0; i < BOARDS; i++) {
        traffic[i] = fleet.boards[i].site.host->traffic;
        was_online[i] = has_line(&fleet.boards[i]);
    }
    for (unsigned second = 0; second < 3600; second++) {
        run_for(SECOND);
        for (unsigned i = 0; i < BOARDS; i++)
            REQUIRE(has_line(&fleet.boards[i]) == was_online[i], "board-%u is not steady", i);
    }
    for (unsigned i = 0; i < BOARDS; i++) {
        const double cost =
            megabytes_a_day(fleet.boards[i].site.host->traffic - traffic[i], 3600 * SECOND);

        REQUIRE(cost < most_megabytes, "board-%u costs %.1f MB a day", i, cost);
    }
}

static void too_many_boards(void)
{
    run_crowd(EXPOSES, 5);
}

static void too_many_spares(void)
{
    run_crowd(EXPOSES LISTENS, 9);
}

/* A link of 128 kbit/s serves three users a second, and then 60 come at once. */
static void burst_on_a_narrow_link(void)
{
    struct board *board = start_one_board("--spare 1", EXPOSES LISTENS);
    const enum route route = one_in(2) ? FORWARD : PUBLISHED;

    board->site.host->bytes_per_second = 16000;
    board->site.host->delay = draw(10, 100) * MS;
    for (unsigned third = 0; third < 3 * 90; third++) {
        for (unsigned i = 0; third == 3 * 20 && i < 60; i++)
            ask(board, route);
        ask(board, route)->must_succeed = third < 3 * 10 || third >= 3 * 40;
        run_for(SECOND / 3);
    }
    run_for(20 * SECOND);
    visits_require_ended();
}

/* The board is back in 40 s, and at once if a forward user finds the dead link first. */
static void new_address(void)
{
    struct board *board = start_one_board("--spare 1", EXPOSES LISTENS);

    for (unsigned has_user = 0; has_user < 2; has_user++) {
        run_for(draw(5 * SECOND, 60 * SECOND));
        change_address(&board->site);
        if (has_user)
            ask(board, FORWARD)->must_succeed = true;
        run_for(has_user ? SECOND : 39 * SECOND);

        const struct visit *visit = ask(board, SOCKS);

        run_for(SECOND);
        REQUIRE(visit->result == WHOLE, "the board is still away");
    }
}

/* A new client starts beside the old one, which stops a minute later. */
static void second_client(void)
{
    struct board *board = start_one_board(one_in(2) ? "--spare 0" : "--spare 1", EXPOSES);
    struct site *twin = add_twin(board);

    boot(twin);
    for (unsigned tenth = 0; tenth < 900; tenth++) {
        if (tenth == 600)
            (one_in(2) ? daemon_drain : daemon_kill)(&board->site);

        const struct visit *visit = tenth < 600 || tenth >= 609 ? ask(board, PUBLISHED) : NULL;

        run_for(100 * MS);
        if (!visit || (tenth % 10 != 9 && tenth != 0))
            continue;
        run_for(200 * MS);
        REQUIRE(visit->result == WHOLE, "the service is away");
        REQUIRE((visit->served_by == twin->host) == (tenth >= 600), "the wrong client serves");
    }
}

/* The holder is cut off for a while, and then takes its name back from the standby. */
static void holder_returns(void)
{
    struct board *board = start_one_board("--spare 1", EXPOSES);
    struct site *twin = add_twin(board);

    boot(twin);
    run_for(10 * SECOND);
    for (unsigned is_back = 0; is_back < 2; is_back++) {
        if (!is_back)
            board->site.host->stalled_until[UP] = now + 50 * SECOND;
        run_for(is_back ? 30 * SECOND : 40 * SECOND);

        const struct visit *visit = ask(board, SOCKS);

        run_for(SECOND);
        REQUIRE(visit->result == WHOLE && (visit->served_by == twin->host) == !is_back,
                "the wrong client serves, or none");
    }
}

/* The log's last word is true, however much of it was held back. */
static void flapping_board(void)
{
    struct board *board = start_one_board("--spare 1", EXPOSES);

    for (uint64_t flaps = draw(4, 9); flaps > 0; flaps--) {
        daemon_kill(&board->site);
        run_for(200 * MS);
        daemon_start(&board->site);
        run_for(200 * MS);
    }
    daemon_kill(&board->site);
    run_for(30 * SECOND);
    REQUIRE(!board->log_says_online, "the log's last word is that the board is online");
}

static void failing_hook(void)
{
    struct board *board = start_one_board(FEEDS, FEEDS);

    (one_in(2) ? &fleet.server : &board->site)->hook_fails = true;
    run_for(600 * SECOND);

    const uint64_t before = board->site.host->traffic;

    run_for(DAY);
    REQUIRE(board->site.host->traffic - before < 5 * MEGABYTE, "it costs %.1f MB a day",
            megabytes_a_day(board->site.host->traffic - before, DAY));
}

const struct scenario scenarios[] = {
    {"delayed-spare", delayed_spare},
    {"greedy-peer", greedy_peer},
    {"too-many-boards", too_many_boards},
    {"too-many-spares", too_many_spares},
    {"narrow-link", burst_on_a_narrow_link},
    {"new-address", new_address},
    {"second-client", second_client},
    {"holder-returns", holder_returns},
    {"flapping-board", flapping_board},
    {"failing-hook", failing_hook},
    {NULL, NULL},
};

static uint64_t fleet_traffic(void)
{
    uint64_t total = 0;

    for (unsigned i = 0; i < fleet.board_count; i++)
        total += fleet.boards[i].site.host->traffic;
    return total;
}

void measure_fleet(unsigned boards)
{
    fleet_init(boards, server_settings("--spare 1"), 4 * boards + 100);
    fleet.is_large = true;
    start_fleet(board_settings(EXPOSES), 60 * SECOND);
    REQUIRE(count_lines() == boards, "only %u boards came online", count_lines());
    printf("%u boards came online with %.2f handshakes each\n", boards,
           (double)links_dialled / boards);

    uint64_t dialled = links_dialled, traffic = fleet_traffic();

    run_for(600 * SECOND);
    printf("ten idle minutes: %u handshakes, %.2f MB a day for each board\n",
           (unsigned)(links_dialled - dialled),
           megabytes_a_day(fleet_traffic() - traffic, 600 * SECOND) / boards);
    dialled = links_dialled;
    traffic = fleet_traffic();
    daemon_kill(&fleet.server);
    run_for(SECOND);
    daemon_start(&fleet.server);

    const uint64_t restarted_at = now;

    while (count_lines() < boards && now < restarted_at + 600 * SECOND)
        run_for(100 * MS);
    printf("a restart: %u are back after %.1f s", count_lines(),
           (double)(now - restarted_at) / SECOND);
    run_for(60 * SECOND);
    printf("; a minute later, each has made %.2f handshakes and cost %.1f kB\n",
           (double)(links_dialled - dialled) / boards,
           (double)(fleet_traffic() - traffic) / boards / 1000);
}
