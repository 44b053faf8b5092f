#include "harness/campaign.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cpu/cpu.h"
#include "cpu/device.h"
#include "cpu/isa.h"
#include "cuda/cuda.h"
#include "harness/frames.h"
#include "harness/trial.h"

extern const family convolution_families[], elementwise_families[], movement_families[],
    product_families[], reduction_families[], sampling_families[], selection_families[],
    indexing_families[];

static const family *const family_lists[] = {
    convolution_families, elementwise_families, movement_families,  product_families,
    reduction_families,   sampling_families,    selection_families, indexing_families,
};

enum {
    FAILURES_SHOWN = 3, /* for each tactic */
    /* After the rounds asked for come up to this many, for the variants that have had few runs. */
    EXTRA_ROUNDS = 600,
};

#define USUAL_BUDGET 1e6

static const family *family_at(int index)
{
    for (size_t i = 0; i < FV_COUNT(family_lists); i++)
        for (const family *f = family_lists[i]; f->name; f++)
            if (index-- == 0)
                return f;
    return NULL;
}

void campaign_fail(campaign *c, const char *why)
{
    const options *o = &c->options;
    if (++c->running->failures > FAILURES_SHOWN && !c->running->has_crashed)
        return;
    printf("FAIL %s/%d: %s\n  %s\n  replay: --device %s%s%s --threads %d --seed %d --scale %g "
           "--family %s --round %d --only %s\n",
           c->running->name, c->variant, why, c->description, o->device, o->isa ? " --isa " : "",
           o->isa ? o->isa : "", o->threads, o->seed, o->scale, c->family, c->round,
           c->running->name);
}

static bool wants_run(const campaign *c, const subject *s, int variant)
{
    const options *o = &c->options;
    return s->is_chosen && !s->has_crashed &&
           (c->round < o->rounds || o->round >= 0 || s->runs[variant] < o->rounds);
}

static void begin_run(campaign *c, subject *s, int variant)
{
    c->running = s;
    c->variant = variant;
    s->runs[variant]++;
    if (c->options.verbose)
        printf("%s/%d: %s\n", s->name, variant, c->description);
    alarm((unsigned)c->options.patience);
}

static void end_run(campaign *c, fv_status status, double error, const fv_error *err)
{
    alarm(0);
    if (status == FV_ERR_DEVICE) {
        /* A faulted GPU context never recovers, so a fresh worker takes over. */
        printf("%s\n", err->message);
        _exit(EXIT_FAILURE);
    }
    if (status != FV_OK)
        campaign_fail(c, err->message);
    c->running->worst = fmax(c->running->worst, error);
    c->running = NULL;
}

static fv_status try_tactics(campaign *c, problem *p, trial *t, fv_error *err)
{
    fv_device *device = t->stream->device;
    fv_step chain = {.device = device, .arithmetic = t->placement->arithmetic};
    FV_EACH_NODE(node, p->graph)
        chain.nodes[chain.node_count++] = node;

    for (int i = 0; i < device->tactic_count; i++) {
        for (int variant = 0; variant < c->subjects[i].variants; variant++) {
            fv_step step = chain;
            step.tactic = device->tactics[i];
            step.variant = variant;
            if (!wants_run(c, &c->subjects[i], variant) || fv_step_cost(&step) == FV_UNFIT)
                continue;
            FV_TRY(problem_solve(p, err));
            const int used = snprintf(c->description, sizeof c->description, "%s; ", p->text);
            describe_placement(t->placement, c->description + used,
                               sizeof c->description - (size_t)used);

            double error;
            begin_run(c, &c->subjects[i], variant);
            const fv_status status = trial_run(t, &step, &error, err);
            end_run(c, status, error, err);
        }
    }
    return FV_OK;
}

static fv_status try_placements(campaign *c, problem *p, fv_stream *stream, fv_error *err)
{
    const fv_node *last = p->graph->last;
    for (int i = 0; last && i < last->output_count; i++)
        fv_graph_add_output(p->graph, &(fv_port){.name = "output"}, last->outputs[i]);
    FV_TRY(fv_graph_status(p->graph, err));

    /* Dice of their own, so that placements do not depend on when the data is drawn. */
    dice d = {roll(p->dice)};
    fv_weights weights = {.device = stream->device};
    fv_status status = FV_OK;
    for (int i = 0; i < PLACEMENTS && status == FV_OK; i++) {
        const placement where = place(p, stream->device, i, &d);
        trial t = {p, &where, stream, &weights};
        status = try_tactics(c, p, &t, err);
        trial_release(&t);
    }
    fv_weights_trim(&weights);
    return status;
}

static dice dice_for(const campaign *c)
{
    dice d = {(uint64_t)c->options.seed << 32 | (uint64_t)c->round};
    for (const char *letter = c->family; *letter; letter++)
        d.state = roll(&d) + (uint8_t)*letter;
    return d;
}

static fv_status try_problem(campaign *c, const family *f, fv_stream *stream, fv_error *err)
{
    dice d = dice_for(c);
    problem p = {.dice = &d, .graph = fv_graph_create(), .tolerance = 1e-5, .floor = 1};
    if (!p.graph)
        return fv_out_of_memory(err);
    p.graph->is_specialised = true;
    p.budget = USUAL_BUDGET * c->options.scale * (one_in(&d, 5) ? 8 : 1);
    p.is_half = !one_in(&d, 4) && stream->device->has_fp16;
    p.has_levels = f->has_levels;
    problem_note(&p, "%s", f->name);
    f->generate(&p);

    const fv_status status = try_placements(c, &p, stream, err);
    if (status != FV_OK)
        fv_error_prefix(err, "round %d of %s", c->round, p.text);
    problem_release(&p);
    return status;
}

/* Frame kernels come last among the subjects. */
static void try_frame_kernel(campaign *c, int index, fv_stream *stream)
{
    enum {
        SCENES = 3
    }; /* a round, as they have no placements */
    subject *kernel = &c->subjects[stream->device->tactic_count + index];
    dice d = dice_for(c);
    for (int i = 0; i < SCENES && stream->device->frame && wants_run(c, kernel, 0); i++) {
        scene s = {&d, c->options.scale, stream, c->description, sizeof c->description};
        fv_error err;
        snprintf(c->description, sizeof c->description, "scene %d", i);
        begin_run(c, kernel, 0);
        const fv_status status = frame_checks[index].run(&s, &err);
        end_run(c, status, s.error, &err);
        scene_release(&s);
    }
}

static bool is_finished(const campaign *c)
{
    if (c->options.round >= 0)
        return c->round > c->options.round;
    for (int i = 0; i < c->subject_count && c->round < c->options.rounds + EXTRA_ROUNDS; i++)
        for (int variant = 0; variant < c->subjects[i].variants; variant++)
            if (wants_run(c, &c->subjects[i], variant))
                return false;
    return true;
}

static fv_status try_problems(campaign *c, fv_stream *stream, fv_error *err)
{
    int family_count = 1;
    while (family_at(family_count))
        family_count++;
    for (;;) {
        const int kinds = family_count + FRAME_CHECKS, kind = c->next_problem % kinds;
        const family *f = family_at(kind);
        c->round = (int)fv_max(c->options.round, 0) + c->next_problem++ / kinds;
        c->family = f ? f->name : frame_checks[kind - family_count].name;
        if (is_finished(c))
            return FV_OK;
        if (c->options.family && strcmp(c->options.family, c->family) != 0)
            continue;
        if (f)
            FV_TRY(try_problem(c, f, stream, err));
        else
            try_frame_kernel(c, kind - family_count, stream);
    }
}

static bool has_any_of(const char *name, const char *parts)
{
    for (size_t length; *parts; parts += length + (parts[length] == ',')) {
        length = strcspn(parts, ",");
        if (length > 0 && memmem(name, strlen(name), parts, length))
            return true;
    }
    return false;
}

static void add_subject(campaign *c, const char *name, int variants)
{
    assert(c->subject_count < MAX_SUBJECTS && variants <= MAX_VARIANTS);
    const options *o = &c->options;
    subject *s = &c->subjects[c->subject_count++];
    snprintf(s->name, sizeof s->name, "%s", name);
    s->variants = (int)fv_max(variants, 1);
    s->is_chosen =
        (!o->only || has_any_of(name, o->only)) && !(o->except && has_any_of(name, o->except));
}

static void list_subjects(campaign *c, const fv_device *device)
{
    snprintf(c->device_name, sizeof c->device_name, "%s", device->name);
    if (device->is_host)
        snprintf(c->device_name, sizeof c->device_name, "cpu, %s, %d workers",
                 fv_cpu_of(device)->isa->name, fv_cpu_of(device)->threads);
    c->subject_count = 0;
    for (int i = 0; i < device->tactic_count; i++)
        add_subject(c, device->tactics[i]->name, device->tactics[i]->variants);
    for (int i = 0; i < FRAME_CHECKS; i++)
        add_subject(c, frame_checks[i].name, 1);
}

/* FV_ERR_DEVICE if this machine lacks it. */
static fv_status open_device(const options *o, fv_device **out, fv_error *err)
{
    if (strcmp(o->device, "cuda") == 0)
        return fv_cuda_open(0, out, err);
    if (strcmp(o->device, "cpu") != 0)
        return fv_fail(err, FV_ERR_ARGUMENT, "the device is cpu or cuda, not \"%s\"", o->device);
    if (o->isa)
        setenv("FOVEA_CPU_ISA", o->isa, true);
    FV_TRY(fv_cpu_open(1, out, err));
    fv_cpu_device *cpu = (fv_cpu_device *)*out;
    /* Past the limit of one thread a core, so that a small machine tests how a large one splits
     * work. */
    cpu->threads = o->threads;
    if (!o->isa || strcmp(cpu->isa->name, o->isa) == 0)
        return FV_OK;
    cpu->base.ops->close(*out);
    return fv_fail(err, FV_ERR_DEVICE, "this processor lacks %s", o->isa);
}

int campaign_work(campaign *c)
{
    fv_error err;
    fv_device *device;
    fv_status status = open_device(&c->options, &device, &err);
    if (status != FV_OK) {
        const bool skips = status == FV_ERR_DEVICE && c->next_problem == 0;
        printf("%s%s\n", skips ? "skipped: " : "", err.message);
        return skips ? EXIT_SKIPPED : EXIT_FAILURE;
    }
    list_subjects(c, device);
    fv_stream *stream;
    status = device->ops->create_stream(device, &stream, &err);
    if (status == FV_OK) {
        status = try_problems(c, stream, &err);
        stream->ops->destroy(stream);
    }
    device->ops->close(device);
    if (status != FV_OK)
        printf("%s\n", err.message);
    return status == FV_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
