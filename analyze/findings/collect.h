#pragma once

#include "findings/finding.h"

finding_list findings_collect(const struct report *report);
