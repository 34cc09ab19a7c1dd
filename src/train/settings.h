/* What a user chooses about a run, whichever net it is of. Start from {0}. Everything that it
 * points to must outlive what is made with it. */
#ifndef CDO_TRAIN_SETTINGS_H
#define CDO_TRAIN_SETTINGS_H

#include "formats/document.h"

typedef struct cdo_settings {
    cdo_load_options load; /* the dialect, the overrides and the log */
    int threads;           /* 0 for every usable core */
    const char *isa;       /* as in cdo_engine_options */
    const char *gpus;      /* the devices asked for: "0,1", "all" or NULL */

    bool has_seed, has_level;
    uint64_t seed;
    int level, stage_count;
    const char *const *stages;
} cdo_settings;

#endif
