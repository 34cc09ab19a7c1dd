/* Small helpers for writing messages. */
#ifndef CDO_BASE_TEXT_H
#define CDO_BASE_TEXT_H

#include "base/error.h"
#include "base/size.h"

/* A short string passed by value, so that `cdo_bytes_text(n).text` can be a printf argument. */
typedef struct cdo_phrase {
    char text[256];
} cdo_phrase;

/* Appends. What does not fit is replaced by "...". */
void cdo_phrase_add(cdo_phrase *phrase, const char *format, ...) CDO_PRINTF(2, 3);

/* "512 bytes", "1.5 GiB" */
cdo_phrase cdo_bytes_text(int64_t bytes);

bool cdo_starts_with(const char *text, const char *prefix);
bool cdo_ends_with(const char *text, const char *suffix);

/* Finds what a misspelt word was meant to be. Start from {.word = typed}, offer every candidate,
 * and read `best`, which stays NULL if none is close. */
typedef struct cdo_near_match {
    const char *word, *best;
    int distance;
} cdo_near_match;

void cdo_near_match_offer(cdo_near_match *match, const char *candidate);
/* `; did you mean "best"?`, or nothing. */
cdo_phrase cdo_near_match_text(const cdo_near_match *match);

#endif
