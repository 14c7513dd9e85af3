/* letter_case.h: Java's toLowerCase() and toUpperCase(), on the characters for which every release of Java agrees and
 * no neighbour matters: Latin-1, basic Cyrillic, and the scripts and symbols that have no case. */
#pragma once

#include "segment/file/slice.h"

/* Fills `out` with as many bytes as the text has. False if it holds any other character, or is not UTF-8. */
bool letter_case_change(struct slice text, bool to_upper, uint8_t *out);
