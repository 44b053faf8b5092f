/* Heavy nodes after a data-dependent shape. */
#ifndef FV_PASSES_SECTIONS_H
#define FV_PASSES_SECTIONS_H

#include "graph/graph.h"

/* Moves them into Sections. */
void fv_form_sections(fv_graph *graph);

/* For a Section's body once it is specialised: a node that does not keep rows apart, or NULL. */
const fv_node *fv_section_mixes_rows(const fv_graph *body);

#endif
