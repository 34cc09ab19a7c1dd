/* A net or solver file, ready to use: parsed, upgraded from the older formats, overridden from the
 * command line, and with its dialect settled. */
#ifndef CDO_FORMATS_DOCUMENT_H
#define CDO_FORMATS_DOCUMENT_H

#include "formats/message.h"

typedef struct cdo_document cdo_document;

/* The --set and --remap flags of one command. */
typedef struct cdo_overrides cdo_overrides;

cdo_status cdo_overrides_create(cdo_overrides **overrides, cdo_error *err);
void cdo_overrides_destroy(cdo_overrides *overrides);
/* "max_iter=2" for the solver; "conv1.convolution_param.num_output=8" for a layer. docs/formats.md
 * has the whole notation. */
cdo_status cdo_overrides_add_set(cdo_overrides *overrides, const char *text, cdo_error *err);
/* "OLD=NEW": a path that starts with OLD starts with NEW instead. */
cdo_status cdo_overrides_add_remap(cdo_overrides *overrides, const char *text, cdo_error *err);
/* Once every document is loaded: refuses a --set that applied to none of them. */
cdo_status cdo_overrides_check_used(const cdo_overrides *overrides, cdo_error *err);
/* `path` after the remaps, for paths found in lists and solver states. Path fields of a document
 * are already remapped. Returns `path` itself or `buffer`. `overrides` may be NULL. Safe from any
 * thread. */
const char *cdo_overrides_remap(const cdo_overrides *overrides, const char *path, char *buffer,
                                size_t buffer_size);

typedef struct cdo_load_options {
    cdo_dialect dialect;      /* or CDO_DIALECT_DETECT */
    cdo_overrides *overrides; /* may be NULL */
    const cdo_log *log;       /* may be NULL */
    /* Optional: cdo_weights.dialect of the weights to be loaded. It settles what the text leaves
     * open, such as which fork's BN or BatchNorm a bare layer is. */
    cdo_dialect weights_dialect;
} cdo_load_options;

/* The root is a NetParameter whose layers are all in `layer`, Input layers included. */
cdo_status cdo_document_load_net(const char *path, const cdo_load_options *options,
                                 cdo_document **document, cdo_error *err);
/* The root is a SolverParameter; nets written inside it are prepared as above. */
cdo_status cdo_document_load_solver(const char *path, const cdo_load_options *options,
                                    cdo_document **document, cdo_error *err);
/* Whichever of the two the file is. */
cdo_status cdo_document_load(const char *path, const cdo_load_options *options,
                             cdo_document **document, cdo_error *err);
/* The same from memory; `name` stands for the file in messages. */
cdo_status cdo_document_parse_net(const char *name, const char *text, int64_t size,
                                  const cdo_load_options *options, cdo_document **document,
                                  cdo_error *err);
cdo_status cdo_document_parse_solver(const char *name, const char *text, int64_t size,
                                     const cdo_load_options *options, cdo_document **document,
                                     cdo_error *err);

bool cdo_document_is_solver(const cdo_document *document);
cdo_msg cdo_document_root(const cdo_document *document);
void cdo_document_destroy(cdo_document *document);

#endif
