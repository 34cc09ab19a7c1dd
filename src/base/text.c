#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

void cdo_phrase_add(cdo_phrase *phrase, const char *format, ...)
{
    size_t used = strlen(phrase->text), room = sizeof phrase->text - used;
    va_list args;
    va_start(args, format);
    int wanted = vsnprintf(phrase->text + used, room, format, args);
    va_end(args);
    if (wanted > 0 && (size_t)wanted >= room)
        memcpy(phrase->text + sizeof phrase->text - sizeof "...", "...", sizeof "...");
}

cdo_phrase cdo_bytes_text(int64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    cdo_phrase phrase = {""};
    if (bytes < 1024) {
        cdo_phrase_add(&phrase, "%" PRId64 " bytes", bytes);
        return phrase;
    }
    double value = (double)bytes / 1024;
    int unit = 0;
    for (; value >= 1024; unit++)
        value /= 1024;
    cdo_phrase_add(&phrase, "%.1f %s", value, units[unit]);
    return phrase;
}

bool cdo_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool cdo_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

enum { LONGEST_WORD = 96 };

/* Levenshtein's distance, ignoring case. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length)
{
    int row[LONGEST_WORD + 1] = {0};
    for (int j = 0; j <= b_length; j++)
        row[j] = j;
    for (int i = 1; i <= a_length; i++) {
        int diagonal = row[0];
        row[0] = i;
        for (int j = 1; j <= b_length; j++) {
            bool same = tolower((unsigned char)a[i - 1]) == tolower((unsigned char)b[j - 1]);
            int best = (int)cdo_min(diagonal + !same, cdo_min(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[b_length];
}

void cdo_near_match_offer(cdo_near_match *match, const char *candidate)
{
    size_t typed = strlen(match->word), length = strlen(candidate);
    if (typed > LONGEST_WORD || length > LONGEST_WORD)
        return;
    int distance = edit_distance(match->word, (int)typed, candidate, (int)length);
    if (distance <= ((int)typed + 2) / 3 && (!match->best || distance < match->distance)) {
        match->best = candidate;
        match->distance = distance;
    }
}

cdo_phrase cdo_near_match_text(const cdo_near_match *match)
{
    cdo_phrase phrase = {""};
    if (match->best)
        cdo_phrase_add(&phrase, "; did you mean \"%s\"?", match->best);
    return phrase;
}
