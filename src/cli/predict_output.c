#include "cli/predict_output.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* The length of the well-formed UTF-8 character at `c`, or 0. */
static int character_bytes(const uint8_t *c)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (*c < 0x80)
        return 1;
    int length = *c < 0xc0 ? 0 : *c < 0xe0 ? 2 : *c < 0xf0 ? 3 : *c < 0xf8 ? 4 : 0;
    uint32_t code = *c & 0x7fu >> length;
    for (int i = 1; i < length; i++) {
        if (c[i] >> 6 != 2)
            return 0;
        code = code << 6 | (c[i] & 0x3f);
    }
    return code >= least[length] && code <= 0x10ffff && code >> 11 != 0xd800 >> 11 ? length : 0;
}

/* JSON must be UTF-8, so any other byte is taken as Latin-1. */
static void put_json(const char *text)
{
    putchar('"');
    for (const uint8_t *c = (const uint8_t *)text; *c;) {
        int length = character_bytes(c);
        if (length == 0 || *c < ' ')
            printf("\\u%04x", *c);
        else
            printf("%s%.*s", *c == '"' || *c == '\\' ? "\\" : "", length, (const char *)c);
        c += length ? length : 1;
    }
    putchar('"');
}

/* An apostrophe keeps a spreadsheet from running a name as a formula. */
static void put_csv(const char *text)
{
    bool formula = text[0] && strchr("=+-@\t\r", text[0]);
    bool quoted = formula || strpbrk(text, ",;\"\t\r\n");
    printf("%s%s", quoted ? "\"" : "", formula ? "'" : "");
    for (; *text; text++)
        printf("%s%c", *text == '"' ? "\"" : "", *text);
    fputs(quoted ? "\"" : "", stdout);
}

/* A control character could steer the terminal. */
static void put_text(const char *text)
{
    for (; *text; text++)
        putchar((uint8_t)*text < ' ' || *text == 0x7f ? '?' : *text);
}

static void print_text(const cdo_prediction *p)
{
    put_text(p->picture);
    puts(p->count ? "" : "\n  nothing found");
    for (const cdo_finding *f = p->findings; f < p->findings + p->count; f++) {
        printf("  %.4f  %4" PRId64 "%s", f->score, f->label, f->name[0] ? "  " : "");
        put_text(f->name);
        if (p->has_boxes)
            printf("  (%.0f, %.0f) to (%.0f, %.0f)", f->left, f->top, f->right, f->bottom);
        putchar('\n');
    }
}

static void print_json(const cdo_prediction *p, bool first)
{
    printf("%s\n  {\"image\": ", first ? "[" : ",");
    put_json(p->picture);
    printf(", \"width\": %" PRId64 ", \"height\": %" PRId64 ", \"%s\": [", p->width, p->height,
           p->has_boxes ? "boxes" : "classes");
    for (const cdo_finding *f = p->findings; f < p->findings + p->count; f++) {
        printf("%s\n    {\"label\": %" PRId64 ", \"name\": ", f == p->findings ? "" : ",",
               f->label);
        put_json(f->name);
        printf(", \"score\": %.7g", f->score);
        if (p->has_boxes)
            printf(", \"left\": %.1f, \"top\": %.1f, \"right\": %.1f, \"bottom\": %.1f", f->left,
                   f->top, f->right, f->bottom);
        putchar('}');
    }
    fputs("]}", stdout);
}

static void print_csv(const cdo_prediction *p, bool first)
{
    if (first)
        printf("image,rank,label,name,score%s\n", p->has_boxes ? ",left,top,right,bottom" : "");
    for (const cdo_finding *f = p->findings; f < p->findings + p->count; f++) {
        put_csv(p->picture);
        printf(",%td,%" PRId64 ",", f - p->findings + 1, f->label);
        put_csv(f->name);
        printf(",%.7g", f->score);
        if (p->has_boxes)
            printf(",%.1f,%.1f,%.1f,%.1f", f->left, f->top, f->right, f->bottom);
        putchar('\n');
    }
}

cdo_status cdo_print_prediction(cdo_printer *printer, const cdo_prediction *prediction,
                                cdo_error *err)
{
    bool first = printer->printed++ == 0;
    if (printer->format == CDO_PRINT_JSON)
        print_json(prediction, first);
    else if (printer->format == CDO_PRINT_CSV)
        print_csv(prediction, first);
    else
        print_text(prediction);
    if (fflush(stdout) != 0)
        return cdo_fail(err, CDO_SYSTEM, "cannot write the results: %s", strerror(errno));
    return CDO_OK;
}

void cdo_print_end(const cdo_printer *printer)
{
    if (printer->format == CDO_PRINT_JSON && printer->printed)
        puts("\n]");
}
