/* Holds every kernel of a device to its reference, on seeded random problems. */
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "harness/campaign.h"

static const char usage[] =
    "usage: harness [OPTION...]\n"
    "  --device cpu|cuda  (cpu); exits with 77 if it is not there\n"
    "  --isa NAME         exactly this instruction set\n"
    "  --threads N        on the CPU, whatever its cores (3)\n"
    "  --only A,B         tactics with one of these in their names\n"
    "  --except A,B       all but those\n"
    "  --family NAME      one kind of problem\n"
    "  --seed N           (1)\n"
    "  --rounds N         problems of each family, and the least runs sought for each variant "
    "(20)\n"
    "  --round N          replays one\n"
    "  --scale X          multiplies the problems' work (1)\n"
    "  --patience S       seconds until a run counts as hung (60)\n"
    "  --verbose          prints each run, and each tactic's largest error\n";

static double number(const char *text, double least)
{
    char *end;
    const double value = strtod(text, &end);
    if (end != text && !*end && value >= least && value <= INT32_MAX / 2)
        return value;
    fprintf(stderr, "\"%s\" is not a number of %g or more\n", text, least);
    exit(2);
}

static options parse(int argc, char **argv)
{
    static const struct option names[] = {
        {"device", 1, NULL, 'd'},   {"isa", 1, NULL, 'i'},
        {"threads", 1, NULL, 't'},  {"only", 1, NULL, 'o'},
        {"except", 1, NULL, 'e'},   {"family", 1, NULL, 'f'},
        {"seed", 1, NULL, 's'},     {"rounds", 1, NULL, 'n'},
        {"round", 1, NULL, 'r'},    {"scale", 1, NULL, 'x'},
        {"patience", 1, NULL, 'p'}, {"verbose", 0, NULL, 'v'},
        {"help", 0, NULL, 'h'},     {0},
    };
    options o = {.device = "cpu",
                 .seed = 1,
                 .rounds = 20,
                 .round = -1,
                 .threads = 3,
                 .patience = 60,
                 .scale = 1};
    for (int key; (key = getopt_long(argc, argv, "", names, NULL)) != -1 || optind < argc;) {
        switch (key) {
            /* clang-format off */
        case 'd': o.device = optarg; break;
        case 'i': o.isa = optarg; break;
        case 't': o.threads = (int)number(optarg, 1); break;
        case 'o': o.only = optarg; break;
        case 'e': o.except = optarg; break;
        case 'f': o.family = optarg; break;
        case 's': o.seed = (int)number(optarg, 0); break;
        case 'n': o.rounds = (int)number(optarg, 1); break;
        case 'r': o.round = (int)number(optarg, 0); break;
        case 'x': o.scale = number(optarg, 0.001); break;
        case 'p': o.patience = (int)number(optarg, 0); break;
        case 'v': o.verbose = true; break;
        /* clang-format on */
        default:
            fputs(usage, key == 'h' ? stdout : stderr);
            exit(key == 'h' ? EXIT_SUCCESS : 2);
        }
    }
    return o;
}

/* Workers do the runs, so a crash or a hang ends only one tactic's. Returns an exit status. */
static int supervise(campaign *c)
{
    for (;;) {
        const pid_t worker = fork();
        if (worker == 0)
            exit(campaign_work(c));
        int status;
        if (worker < 0 || waitpid(worker, &status, 0) < 0) {
            perror("harness");
            return EXIT_FAILURE;
        }
        if (!c->running && WIFEXITED(status))
            return WEXITSTATUS(status);
        const char *why = WIFEXITED(status)             ? "a fault"
                          : WTERMSIG(status) == SIGALRM ? "a hang"
                                                        : strsignal(WTERMSIG(status));
        if (!c->running) {
            printf("%s between runs, in round %d of %s\n", why, c->round,
                   c->family ? c->family : "setup");
            return EXIT_FAILURE;
        }
        c->running->has_crashed = true;
        campaign_fail(c, why);
        c->running = NULL;
    }
}

/* Adds the subject's runs to `*all_runs`. False if it failed. */
static bool report(const options *o, const subject *s, int *all_runs)
{
    int runs = 0, unreached = 0;
    for (int variant = 0; variant < s->variants; variant++) {
        runs += s->runs[variant];
        unreached += s->runs[variant] == 0;
    }
    *all_runs += runs;
    if (runs == 0 && o->family)
        return true;
    const bool passed = runs > 0 && s->failures == 0;
    if (passed && !o->verbose && (unreached == 0 || o->family))
        return true;

    printf("%-4s %-32s %5d runs, %d failed%s; largest error %.2g of the tolerance",
           passed ? "ok" : "FAIL", s->name, runs, s->failures,
           s->has_crashed ? ", then dropped" : "", s->worst);
    if (unreached > 0)
        printf("; no problem reached variant");
    for (int variant = 0; variant < s->variants; variant++)
        if (s->runs[variant] == 0)
            printf(" %d", variant);
    printf("\n");
    return passed;
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    campaign *c = mmap(NULL, sizeof *c, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (c == MAP_FAILED) {
        perror("harness");
        return EXIT_FAILURE;
    }
    c->options = parse(argc, argv);
    const double start = fv_now();
    const int status = supervise(c);
    if (c->subject_count == 0 && status != EXIT_SUCCESS)
        return status;

    int chosen = 0, failed = 0, runs = 0;
    for (const subject *s = c->subjects; s < c->subjects + c->subject_count; s++) {
        chosen += s->is_chosen;
        failed += s->is_chosen && !report(&c->options, s, &runs);
    }
    const bool passed = status == EXIT_SUCCESS && failed == 0 && runs > 0;
    printf("%s: %s; %d kernels, %d failing; %d runs in %.1f s\n", passed ? "passed" : "FAILED",
           c->device_name, chosen, failed, runs, fv_now() - start);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
