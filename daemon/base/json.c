#include "base/json.h"

#include <string.h>

#include "base/memory_budget.h"
#include "base/text.h"

static void *allocate(size_t size_bytes)
{
    return memory_resize(NULL, size_bytes, 1);
}

void json_count_memory(void)
{
    json_set_alloc_funcs(allocate, memory_free);
}

json_t *json_text(const char *raw)
{
    AUTO_FREE char *text = text_escape(raw, TEXT_UTF8);

    return json_string(text);
}

void json_set_count(json_t *object, const char *key, uint64_t count)
{
    json_object_set_new(object, key, json_integer((json_int_t)count));
}

void json_set_seconds(json_t *object, const char *key, uint64_t ns)
{
    json_object_set_new(object, key, json_real((double)ns / 1e9));
}

const char *json_get_string(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

double json_get_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

bool json_get_bool(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

/* jansson leaves one control character as it is: DEL. */
static int append(const char *bytes, size_t size_bytes, void *out)
{
    for (const char *del; (del = memchr(bytes, 0x7f, size_bytes)); bytes = del + 1) {
        buffer_put(out, bytes, (size_t)(del - bytes));
        buffer_printf(out, "\\u007f");
        size_bytes -= (size_t)(del - bytes) + 1;
    }
    buffer_put(out, bytes, size_bytes);
    return 0;
}

static int append_within_budget(const char *bytes, size_t size_bytes, void *out)
{
    return memory_budget_allows(size_bytes) ? append(bytes, size_bytes, out) : -1;
}

#define DUMP_FLAGS (JSON_ENCODE_ANY | JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15))

void json_write(const json_t *value, struct buffer *out)
{
    json_dump_callback(value, append_within_budget, out, DUMP_FLAGS);
}

void json_write_line(const json_t *value, struct buffer *out)
{
    json_dump_callback(value, append, out, DUMP_FLAGS);
    buffer_put(out, "\n", 1);
}

struct error *json_write_within_budget(const json_t *value, struct buffer *out)
{
    json_write(value, out);
    buffer_put(out, "\n", 1);
    return memory_budget_check(0);
}
