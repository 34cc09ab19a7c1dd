/* The dataset of a list of videos, each a folder of numbered frames: "folder frame_count label".
 *
 * A clip is cut into equal segments, and an item is a run of frames from each, stacked as channels:
 * by segment, then frame, then B, G, R or x, y. */
#ifndef CDO_DATA_CLIPS_H
#define CDO_DATA_CLIPS_H

#include "base/log.h"
#include "data/dataset.h"

typedef struct cdo_clip_options {
    const char *path;
    cdo_list_base base;
    const char *pattern; /* of a frame's name, in printf's notation; frames count from 1 */
    bool flow;           /* a frame is two files, where the pattern's %c is x and y */
    int channels;        /* of one file */
    int64_t segments, length;
    bool at_random;        /* where a run lies in its segment; otherwise in the middle */
    int64_t short_offset;  /* frames to skip in a clip whose segments are shorter than a run */
    int64_t height, width; /* to resize to, or 0 */
    const cdo_log *log;
} cdo_clip_options;

/* The pattern has one number, a %c just if it is for flow, and no other conversion. */
cdo_status cdo_clip_check_pattern(const cdo_clip_options *options, cdo_error *err);
/* Stores the dataset even if it then fails; close it either way. Strings must outlive it. */
cdo_status cdo_dataset_open_clips(const cdo_clip_options *options, cdo_dataset **dataset,
                                  cdo_error *err);

#endif
