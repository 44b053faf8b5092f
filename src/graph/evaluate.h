/* Runs a graph with the operators' references. Slow, plain, and the oracle for all the rest. */
#ifndef FV_GRAPH_EVALUATE_H
#define FV_GRAPH_EVALUATE_H

#include "graph/graph.h"

/*
 * Runs one node on stand-ins for its values, so threads may share the node. `inputs` have data,
 * or are NULL where the node's are. Each of `outputs` gets a dtype, a shape and data in a blob
 * that the caller releases, on success only.
 */
fv_status fv_node_evaluate(const fv_node *node, fv_value **inputs, fv_value *outputs,
                           fv_error *err);

/* Is shown each node's results as they are made. It may change their elements. */
typedef struct fv_observer {
    void (*see)(void *user, const fv_value *in_graph, const fv_value *result);
    void *user;
} fv_observer;

/*
 * Runs a whole graph, specialised or not, on one value for each of its inputs. `outputs` are
 * filled as by fv_node_evaluate(). `observer` may be NULL.
 */
fv_status fv_graph_evaluate(const fv_graph *graph, const fv_value *inputs, fv_value *outputs,
                            const fv_observer *observer, fv_error *err);

#endif
