#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"

enum {
    EXIT_USAGE = 2
};

static const command *const commands[] = {
    &detect_command,  &classify_command, &segment_command, &pose_command,
    &depth_command,   &matte_command,    &action_command,  &describe_command,
    &eval_command,    &run_command,      &bench_command,   &build_command,
    &inspect_command, &verify_command,   &cache_command,   &zoo_command,
};

static bool wants_help, quiet, verbose;

static const flag_group general_flags = {
    "General",
    (const flag[]){
        {"--quiet", NULL, flag_switch, &quiet, "print only results, warnings and errors", "-q"},
        {"--verbose", NULL, flag_switch, &verbose, "print each step", "-v"},
        {"--help", NULL, flag_switch, &wants_help, "show this page", "-h"},
        {0},
    },
};

static void print_overview(FILE *stream)
{
    fputs("Fovea runs trained vision models on the CPU or an NVIDIA GPU.\n\n"
          "Usage: fovea COMMAND ...\n\nCommands:\n",
          stream);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(stream, "  %-10s%s\n", commands[i]->name, commands[i]->summary);
    fprintf(stream,
            "\nExample:\n  %s\n\n"
            "'fovea COMMAND --help' lists a command's flags; 'fovea --version' the version.\n",
            commands[0]->example);
}

static void print_help(const command *self, const flag_group *const *groups)
{
    printf("%s.\n\nUsage: fovea %s %s\n\nExample:\n  %s\n", self->summary, self->name, self->usage,
           self->example);
    flags_print_help(groups, " ");
}

static const command *find_command(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    return NULL;
}

static fv_status parse_and_run(const command *self, char **arguments, text_list *operands,
                               fv_error *err)
{
    const flag_group *groups[MAX_FLAG_GROUPS + 2] = {0};
    size_t count = 0;
    for (; count < MAX_FLAG_GROUPS && self->groups[count]; count++)
        groups[count] = self->groups[count];
    groups[count] = &general_flags;

    TRY(flags_parse(groups, arguments, operands, err));
    if (wants_help) {
        print_help(self, groups);
        return FV_OK;
    }
    if (operands->count < self->min_operands)
        return FAIL(err, FV_ERR_ARGUMENT, "too few arguments: fovea %s %s", self->name,
                    self->usage);
    if (operands->count > self->max_operands)
        return FAIL(err, FV_ERR_ARGUMENT, "unexpected argument '%s'",
                    operands->items[self->max_operands]);

    if (quiet || verbose)
        console_open("fovea", verbose ? FV_LOG_DEBUG : FV_LOG_WARNING);
    return self->run(operands, err);
}

static fv_status execute(const command *self, char **arguments, fv_error *err)
{
    text_list operands = {0};
    fv_status status = parse_and_run(self, arguments, &operands, err);
    free(operands.items);
    return status;
}

static bool is_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
}

static fv_status execute_option(const char *word, fv_error *err)
{
    if (is_help(word))
        print_overview(stdout);
    else if (strcmp(word, "--version") == 0)
        printf("fovea %s\n", fv_version());
    else
        return FAIL(err, FV_ERR_ARGUMENT, "unknown command '%s'", word);
    return FV_OK;
}

int main(int argc, char **argv)
{
    console_open("fovea", FV_LOG_PROGRESS);
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }

    fv_error err = {0};
    const command *chosen = find_command(argv[1]);
    fv_status status = chosen ? execute(chosen, argv + 2, &err) : execute_option(argv[1], &err);
    console_clear();
    if (status == FV_OK && console_flush(&err) == FV_OK)
        return EXIT_SUCCESS;

    console_error(&err);
    if (status != FV_ERR_ARGUMENT)
        return EXIT_FAILURE;
    fprintf(stderr, "See 'fovea %s%s--help'.\n", chosen ? chosen->name : "", chosen ? " " : "");
    return EXIT_USAGE;
}
