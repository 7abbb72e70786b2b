/* Users' text as a cell of CSV. */
#pragma once

#include <stdio.h>

/* Quoted, on one line, and never a spreadsheet's formula. */
void csv_text(FILE *out, const char *text);
