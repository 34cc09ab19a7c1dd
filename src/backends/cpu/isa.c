#include "backends/cpu/isa.h"

int cdo_cpu_isa_count(void)
{
    return 0;
}

const char *cdo_cpu_isa_name(int index)
{
    (void)index;
    return NULL;
}

cdo_status cdo_cpu_backend(const char *isa, int threads, cdo_backend *backend, cdo_error *err)
{
    if (isa)
        return cdo_refuse(err, "there is no instruction set \"%s\"; use reference", isa);
    *backend = cdo_reference_backend(threads);
    return CDO_OK;
}
