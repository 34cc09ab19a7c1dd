/* cortado prepare TASK ...: from a data set as it is published to what a net trains on. */
#include "cli/command.h"
#include "tasks/convert_small.h"

#include <string.h>

static cdo_status run(const cdo_args *args, cdo_error *err)
{
    if (strcmp(args->arguments[0], "mnist") != 0)
        return cdo_refuse(err,
                          "\"%s\" is no task to prepare; write: cortado prepare mnist FOLDER OUT",
                          args->arguments[0]);
    return cdo_prepare_mnist(args->arguments[1], args->arguments[2], args->log, err);
}

const cdo_command cdo_command_prepare = {
    .name = "prepare",
    .summary = "Turn a published data set into databases to train on",
    .usage = "mnist FOLDER OUT",
    .details = "mnist reads train-images-idx3-ubyte, train-labels-idx1-ubyte and their t10k\n"
               "twins, plain or gzipped, from FOLDER. It writes OUT/mnist_train_lmdb and\n"
               "OUT/mnist_test_lmdb, in place of any that are there.",
    .example = "cortado prepare mnist /usr/share/datasets/fashion-mnist examples/mnist",
    .min_arguments = 3,
    .max_arguments = 3,
    .run = run,
};
