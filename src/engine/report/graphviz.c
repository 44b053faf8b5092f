/* A plan as a picture, in Graphviz's language. */
#include <stdlib.h>

#include "base/memory_stream.h"
#include "engine/report/report.h"

/* One line of a quoted Graphviz label. */
static void put_line(FILE *out, const char *text)
{
    for (; *text; text++) {
        if (*text == '&')
            fputs("&amp;", out);
        else if (*text == '"' || *text == '\\')
            fprintf(out, "\\%c", *text);
        else
            fputc((unsigned char)*text < ' ' ? ' ' : *text, out);
    }
    fputs("\\n", out);
}

static void draw_step(FILE *out, const fv_plan *plan, int index)
{
    const fv_step *step = plan->steps[index];
    const fv_value *output = fv_step_last(step)->outputs[0];
    fprintf(out, "  s%d [label=\"", index);
    for (int i = 0; i < step->node_count; i++)
        put_line(out, step->nodes[i]->name);
    fprintf(out, "%s: %s\\n%s %s\"%s];\n", step->nodes[0]->op->name, fv_tactic_name(step),
            fv_dtype_name(output->view.dtype), fv_shape_text(&output->shape),
            step->tactic ? "" : ", style=dashed");
    for (int k = 0; k < step->after_count; k++)
        fprintf(out, "  s%d -> s%d;\n", fv_awaited_index(plan, index, k), index);
    FV_EACH_OPERAND(operand, step)
        if (fv_is_input_storage(plan->graph, operand.value->view.buffer))
            fprintf(out, "  in%d -> s%d;\n", operand.value->view.buffer - FV_FIRST_INPUT_BUFFER,
                    index);
}

static void draw_ports(FILE *out, const char *prefix, const fv_binding *bindings, int count)
{
    for (int i = 0; i < count; i++) {
        const fv_value *value = bindings[i].value;
        fprintf(out, "  %s%d [shape=ellipse, label=\"", prefix, i);
        put_line(out, bindings[i].port.name);
        fprintf(out, "%s\"];\n",
                fv_value_has_shape(value) ? fv_shape_text(&value->shape) : "made on the host");
    }
}

/* An output outlasts the run, so whatever writes to its bytes last is one of its writers. */
static void draw_writers(FILE *out, const fv_plan *plan, int index)
{
    const fv_value *output = plan->graph->outputs[index].value;
    int64_t missing = fv_value_has_shape(output) ? fv_shape_count(&output->shape) : 0;
    for (int i = plan->step_count - 1; i >= 0 && missing > 0; i--) {
        FV_EACH_OPERAND(operand, plan->steps[i]) {
            const fv_extent whole = fv_extent_of(output), part = fv_extent_of(operand.value);
            if (operand.is_written && operand.value->view.buffer == output->view.buffer &&
                part.start < whole.end && whole.start < part.end) {
                fprintf(out, "  s%d -> out%d;\n", i, index);
                missing -= fv_shape_count(&operand.value->shape);
            }
        }
    }
}

fv_status fv_draw_plan(const fv_plan *plan, char **text, fv_error *err)
{
    fv_bytes drawing;
    FILE *out = fv_memory_stream_open(&drawing);
    if (!out)
        return fv_out_of_memory(err);
    const fv_graph *graph = plan->graph;
    fputs("strict digraph plan {\n  node [shape=box, fontname=sans];\n", out);
    draw_ports(out, "in", graph->inputs, graph->input_count);
    draw_ports(out, "out", graph->outputs, graph->output_count);
    for (int i = 0; i < plan->step_count; i++)
        draw_step(out, plan, i);
    for (int i = 0; i < graph->output_count; i++)
        draw_writers(out, plan, i);
    fputs("}", out);
    if (fclose(out) != 0) {
        free(drawing.data);
        return fv_out_of_memory(err);
    }
    *text = (char *)drawing.data;
    return FV_OK;
}
