#include "layers/detection/param_str.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static void skip_blanks(const char **at)
{
    for (*at += strspn(*at, " \t\r\n"); **at == '#'; *at += strspn(*at, " \t\r\n"))
        *at += strcspn(*at, "\n");
}

/* Passes over the next character if it is one of `choices`. */
static bool take(const char **at, const char *choices)
{
    skip_blanks(at);
    bool found = **at && strchr(choices, **at);
    *at += found;
    return found;
}

static cdo_status expected(const char *at, const char *what, cdo_error *err)
{
    int shown = (int)strcspn(at, "\r\n");
    return cdo_refuse(err,
                      "param_str needs %s where it has %s%.*s%s; write it as in "
                      "\"{'feat_stride': 16, 'scales': [8, 16, 32]}\"",
                      what, *at ? "\"" : "ended", shown < 40 ? shown : 40, at, *at ? "\"" : "");
}

static cdo_status read_number(const char **at, cdo_numbers *numbers, cdo_error *err)
{
    skip_blanks(at);
    char *end;
    double value = strtod(*at, &end);
    if (end == *at || !isfinite(value))
        return expected(*at, "a number", err);
    if (numbers->count == CDO_MAX_NUMBERS)
        return cdo_refuse(err, "param_str has a list that is past the limit of %d numbers",
                          CDO_MAX_NUMBERS);
    numbers->value[numbers->count++] = value;
    *at = end;
    return CDO_OK;
}

/* YAML's other form of list has "- " before each item. */
static bool take_dash(const char **at)
{
    skip_blanks(at);
    return strncmp(*at, "- ", 2) == 0 && take(at, "-");
}

static cdo_status read_value(const char **at, cdo_numbers *numbers, cdo_error *err)
{
    if (take(at, "!")) /* a tag, such as !!python/tuple */
        *at += strcspn(*at, " \t\r\n[");
    if (take(at, "[(")) {
        while (!take(at, "])")) {
            if (numbers->count > 0 && !take(at, ","))
                return expected(*at, "a comma or the end of the list", err);
            if (take(at, "])"))
                break;
            CDO_TRY(read_number(at, numbers, err));
        }
        return CDO_OK;
    }
    bool listed = take_dash(at);
    do
        CDO_TRY(read_number(at, numbers, err));
    while (listed && take_dash(at));
    return CDO_OK;
}

cdo_status cdo_param_str_find(const char *text, const char *name, cdo_numbers *numbers,
                              cdo_error *err)
{
    const char *at = text;
    bool braced = take(&at, "{");
    for (skip_blanks(&at); *at && *at != '}'; take(&at, ","), skip_blanks(&at)) {
        bool quoted = take(&at, "'\"");
        size_t length =
            strspn(at, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
        if (length == 0)
            return expected(at, "a name", err);
        bool wanted = length == strlen(name) && memcmp(at, name, length) == 0;
        at += length;
        if (quoted && !take(&at, "'\""))
            return expected(at, "a closing quote", err);
        if (!take(&at, ":"))
            return expected(at, "a colon", err);
        cdo_numbers value = {0};
        CDO_TRY(read_value(&at, &value, err));
        if (wanted)
            *numbers = value;
    }
    if (braced && !take(&at, "}"))
        return expected(at, "a closing brace", err);
    skip_blanks(&at);
    return *at ? expected(at, "to end", err) : CDO_OK;
}
