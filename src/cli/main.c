#include "cli/commands.h"
#include "cli/output.h"
#include "os/program.h"

static const struct command commands[] = {
    {"offer", "start an exchange", cmd_offer},
    {"accept", "answer an offer, and get the shared key", cmd_accept},
    {"finalize", "read the reply, and get the same key", cmd_finalize},
    {"inspect", "describe a message, a state or a key", cmd_inspect},
    {"keygen", "make a pre-shared key or an identity", cmd_keygen},
    {"pubkey", "print the public key of an identity", cmd_pubkey},
    {"derive", "make a key for another program from a shared key", cmd_derive},
    {"schemes", "list the schemes, and which to choose", cmd_schemes},
    {"bench", "time the schemes on this CPU", cmd_bench},
    {"estimate", "compute failure probability and security", cmd_estimate},
    {"selftest", "check every backend against known answers", cmd_selftest},
    {0},
};

int main(int argc, char **argv)
{
    static const struct program nhkex = {
        .name = "nhkex",
        .about = "Agrees on a 32-byte key with NewHope and X25519, in two messages.",
        .example = "nhkex offer -s st | nhkex accept -k b.key | nhkex finalize -s st -k a.key",
        .commands = commands,
    };

    outputs_catch_signals();
    return program_main(&nhkex, argc, argv);
}
