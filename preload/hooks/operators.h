/* C++'s operator new and delete. */
#pragma once

/* Decides, once and before the program's own code runs, whether these hooks stay exported. */
void operators_prepare(void);
