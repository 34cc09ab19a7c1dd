#include "formats/dialect.h"

#include "base/text.h"

#include <strings.h>

static const char *const names[] = {"bvlc",   "segnet", "nvcaffe", "nvcaffe17",
                                    "action", "hidden", "ssd"};

const char *cdo_dialect_name(cdo_dialect dialect)
{
    for (int i = 0; i < CDO_COUNT_OF(names); i++)
        if (dialect == 1u << i)
            return names[i];
    return "any";
}

cdo_status cdo_dialect_parse(const char *name, cdo_dialect *dialect, cdo_error *err)
{
    cdo_phrase known = {""};
    for (int i = 0; i < CDO_COUNT_OF(names); i++) {
        if (strcasecmp(name, names[i]) == 0) {
            *dialect = (cdo_dialect)(1 << i);
            return CDO_OK;
        }
        cdo_phrase_add(&known, "%s%s", i ? ", " : "", names[i]);
    }
    return cdo_refuse(err, "there is no dialect \"%s\"; choose among %s", name, known.text);
}
