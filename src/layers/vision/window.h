/* Sliding windows: their options, and the geometry that Convolution, Deconvolution and Im2col
 * share. */
#ifndef CDO_LAYERS_VISION_WINDOW_H
#define CDO_LAYERS_VISION_WINDOW_H

#include "layers/options.h"

/* Reads a setting that is written once, once for each axis, as STEM_h and STEM_w, or as the
 * BlobShape of C3D's ports. An unwritten one is `unwritten`; if that is below `min`, it must be
 * written. */
typedef struct cdo_axis_setting {
    const char *field, *height, *width;
    int64_t min, unwritten;
    const char *shape; /* or NULL */
} cdo_axis_setting;

extern const cdo_axis_setting cdo_kernel_setting, cdo_stride_setting, cdo_pad_setting;

cdo_status cdo_axis_setting_read(const cdo_layer *layer, cdo_msg options,
                                 const cdo_axis_setting *setting, int axes, int64_t *values,
                                 cdo_error *err);

/* "3 x 5" */
cdo_phrase cdo_sizes_text(const int64_t *sizes, int count);
/* Refuses bottom 0 as too small for a window. */
cdo_status cdo_refuse_small_input(const cdo_layer *layer, const cdo_shape *in, int axes,
                                  const int64_t *kernel, const int64_t *pad, cdo_error *err);

/* Fills `axis`, `spatial`, and the kernel, stride, pad and dilation from a ConvolutionParameter. */
cdo_status cdo_window_read(const cdo_layer *layer, cdo_msg options, const cdo_shape *in,
                           cdo_convolution *window, cdo_error *err);
/* Bottom 0's shape, with the spatial axes that the window, or its transpose, leaves. */
cdo_status cdo_window_shape(const cdo_layer *layer, const cdo_convolution *window,
                            const cdo_shape *in, cdo_shape *out, cdo_error *err);

/* A window laid over an `image` gives a `grid` of positions. Planes of the image, of the grid and
 * of the kernel are walked as rows along the last axis; all earlier axes count the rows. */
typedef struct cdo_sliding {
    const cdo_convolution *window;
    const int64_t *image, *grid; /* spatial sizes */
    int row_axes;
    int64_t image_rows, grid_rows, kernel_rows;
    int64_t image_width, grid_width, kernel_width;
    int64_t stride, pad, dilation; /* along a row */
} cdo_sliding;

/* The shapes must outlive the result. */
cdo_sliding cdo_sliding_over(const cdo_convolution *window, const cdo_shape *image,
                             const cdo_shape *grid);
/* The image row under a kernel row at a grid row, and the reverse; -1 if there is none. */
int64_t cdo_sliding_image_row(const cdo_sliding *s, int64_t grid_row, int64_t kernel_row);
int64_t cdo_sliding_grid_row(const cdo_sliding *s, int64_t image_row, int64_t kernel_row);

/* For grid columns i in [begin, end), a kernel column lies on image column i * stride + offset. */
typedef struct cdo_tap {
    int64_t begin, end, offset;
} cdo_tap;

/* Held to the given columns of the grid and of the image. */
cdo_tap cdo_sliding_tap(const cdo_sliding *s, int64_t kernel_column, cdo_span grid, cdo_span image);

#endif
