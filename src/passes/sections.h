/* Heavy nodes after a data-dependent shape. */
#ifndef FV_PASSES_SECTIONS_H
#define FV_PASSES_SECTIONS_H

#include "graph/graph.h"

/* Moves them into Sections. */
void fv_form_sections(fv_graph *graph);

/* For a Section's body once it is specialised: whether each row's results depend on it alone. */
bool fv_section_keeps_rows_apart(const fv_graph *body);

#endif
