#include "plan_text.h"

#include <stdio.h>
#include <string.h>

#include "common/parse.h"

static void print_port_list(const char *heading, const json_t *ports)
{
    size_t index;
    const json_t *port;
    json_array_foreach(ports, index, port) {
        fv_shape shape = report_shape(port, "shape");
        printf("%-12s%s  %s  %s\n", heading, report_text(port, "name"), report_text(port, "dtype"),
               format_shape(&shape).text);
    }
}

void print_ports(const json_t *report)
{
    print_port_list("input", json_object_get(report, "inputs"));
    print_port_list("output", json_object_get(report, "outputs"));
}

void print_scales(const json_t *report)
{
    const char *source = json_string_value(json_object_get(report, "int8_scales"));
    if (source)
        printf("int8 scales %s\n", strcmp(source, "model") == 0   ? "the model's own"
                                   : strcmp(source, "noise") == 0 ? "from noise, for timing only"
                                                                  : "from calibration");
}

void print_plan_summary(const json_t *report)
{
    const double mebibyte = 1 << 20;
    printf("device      %s (%s), %s\n", report_text(report, "device"),
           report_text(report, "device_name"), report_text(report, "precision"));
    print_scales(report);
    print_ports(report);
    printf("plan        %.0f steps, %.3g GFLOP, %.1f MiB of weights, %.1f MiB of activations\n",
           report_number(report, "step_count"), report_number(report, "flops") / 1e9,
           report_number(report, "weight_bytes") / mebibyte,
           report_number(report, "arena_bytes") / mebibyte);

    size_t index;
    const json_t *layer;
    json_array_foreach(json_object_get(report, "host_layers"), index, layer)
        printf("on the host %s\n", json_string_value(layer));
}

void print_step(const json_t *step)
{
    const char *format = "%-16.16s %-32s %-16s %s\n";
    if (!step) {
        printf(format, "operator", "kernel", "output", "layers");
        return;
    }
    char kernel[128];
    snprintf(kernel, sizeof kernel, "%s/%.0f", report_text(step, "tactic"),
             report_number(step, "variant"));
    fv_shape shape = report_shape(step, "shape");
    printf(format, report_text(step, "op"), kernel, format_shape(&shape).text,
           report_text(step, "layers"));
}
