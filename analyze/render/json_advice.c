#include "render/json_advice.h"

#include "explain/advice.h"

void json_advice(struct json *json, const struct advice *advice)
{
    if (!advice->mem_bytes) {
        json_null(json, "advice");
        return;
    }
    json_open(json, "advice", '{');
    json_number(json, "mem_bytes", advice->mem_bytes);
    json_bool(json, "is_lower_bound", advice->is_lower_bound);
    json_number(json, "need_bytes", advice->need_bytes);
    json_text(json, "basis", basis_name(advice->basis));
    json_close(json, '}');
}
