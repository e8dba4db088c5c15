/* A flame graph as a plain picture, with no script. It is laid out and coloured as the web page's
 * is, by serve/web/tree.js and colors.js. */
#include <math.h>
#include <sys/param.h>

#include "base/hash.h"
#include "base/text.h"
#include "report/export/short_names.h"
#include "report/export/writers.h"

enum {
    WIDTH = 1200,
    MARGIN = 10,
    ROW = 18,
    STUB_HEIGHT = 4,
    LETTER_WIDTH = 7,
    NOTE_LETTERS = (WIDTH - 2 * MARGIN) / LETTER_WIDTH,
};

#define NARROWEST_BOX 0.5
#define NOISE_DEVIATIONS 3

static const struct paint {
    const char *kinds, *meaning;
    double hue, saturation;
} paints[] = {
    {"user", "user", 32, 85},
    {"kernel", "kernel", 208, 65},
    {"jit", "JIT", 280, 55},
    {"cut", "cut or folded", 0, 70},
    {"command group cause all", "command", 220, 8},
    {"", "interpreted", 135, 45}, /* any other kind */
};

static void put_name(struct buffer *out, const char *name, const char *variant, size_t letters)
{
    AUTO_FREE char *text = short_name(name, variant, letters);

    for (const char *at = text; *at; at++) {
        if (strchr("<>&\"'", *at))
            buffer_printf(out, "&#%d;", *at);
        else
            buffer_put(out, at, 1);
    }
}

static void put_text(struct buffer *out, const char *text, size_t letters)
{
    put_name(out, text, NULL, letters);
}

/* Many programs that show SVG know no hsl(). */
static void put_fill(struct buffer *out, double hue, double saturation, double lightness)
{
    double reach = saturation / 100 * fmin(lightness, 100 - lightness);

    buffer_printf(out, " fill=\"#");
    for (const int *changepoint = (const int[]){0, 8, 4, -1}; *changepoint >= 0; changepoint++) {
        double sector = fmod(*changepoint + hue / 30, 12);

        buffer_printf(
            out, "%02lx",
            lround(2.55 * (lightness - reach * fmax(fmin(fmin(sector - 3, 9 - sector), 1), -1))));
    }
    buffer_printf(out, "\"");
}

/* From -1 for gone to 1 for new, and 0 within sampling noise. */
static double change_of(const struct flame *flame, double now, double base)
{
    double noise =
        sqrt(flame->grains[FLAME_NOW] * now + flame->grains[FLAME_BASE] * flame->base_scale * base);

    return fabs(now - base) > NOISE_DEVIATIONS * noise ? (now - base) / fmax(now, base) : 0;
}

static void put_change_fill(struct buffer *out, double change)
{
    put_fill(out, change > 0 ? 8 : 212, change != 0 ? 85 : 0,
             change != 0 ? 86 - 20 * fabs(change) : 86);
}

static void put_kind_fill(struct buffer *out, const char *kind, const char *name)
{
    const struct paint *paint = paints;

    while (paint < paints + COUNT_OF(paints) - 1 && !text_has_word(paint->kinds, kind))
        paint++;
    put_fill(out, paint->hue, paint->saturation, 70 + (double)(hash_text(name, 0) % 12));
}

static double width_of(const struct flame *flame, uint32_t id)
{
    return flame_weight(flame, id) / (flame_weight(flame, 0) ?: 1) * (WIDTH - 2 * MARGIN);
}

/* By frame. Those that are in no box are empty. */
struct names {
    char **texts, **variants;
    size_t count;
};

static struct names names_of(const struct flame *flame)
{
    size_t count = flame->frames.count;
    struct names names = {memory_alloc(count, sizeof(char *)), memory_alloc(count, sizeof(char *)),
                          count};

    for (uint32_t id = 0; id < flame->nodes.count; id++) {
        uint32_t frame = flame_node(flame, id)->key.frame;

        if (!names.texts[frame] && width_of(flame, id) >= NARROWEST_BOX)
            names.texts[frame] = function_label_text(flame_label(flame, frame));
    }
    for (size_t i = 0; i < count; i++)
        names.texts[i] = names.texts[i] ?: memory_copy_string("");
    short_names_find_variants((const char *const *)names.texts, count, names.variants);
    return names;
}

static void names_deinit(struct names *names)
{
    for (size_t i = 0; i < names->count; i++) {
        memory_free(names->texts[i]);
        memory_free(names->variants[i]);
    }
    memory_free(names->texts);
    memory_free(names->variants);
}

static void put_box(struct buffer *out, const struct flame *flame, const struct names *names,
                    uint32_t id, double x, unsigned y)
{
    const struct flame_node *node = flame_node(flame, id);
    const struct flame_frame *frame = flame_frame(flame, node->key.frame);
    const char *name = names->texts[node->key.frame];
    double now = (double)node->total[FLAME_NOW], width = width_of(flame, id);
    double base = (double)node->total[FLAME_BASE] * flame->base_scale;
    double unit = flame->is_time ? 1e6 : 1;

    buffer_printf(out, "<g><title>");
    put_text(out, name, SIZE_MAX);
    buffer_printf(out, " (");
    if (flame->compares)
        buffer_printf(out, "%.6g to ", base / unit);
    buffer_printf(out, "%.6g %s, %.2f%%) ", now / unit, flame->is_time ? "s" : "events",
                  100 * now / (double)(flame_node(flame, 0)->total[FLAME_NOW] ?: 1));
    put_text(out, flame_string(flame, frame->object), SIZE_MAX);
    buffer_printf(out, "</title><rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\"", x, y,
                  fmax(width - NARROWEST_BOX, NARROWEST_BOX), ROW - 1);
    if (flame->compares)
        put_change_fill(out, change_of(flame, now, base));
    else
        put_kind_fill(out, flame_string(flame, frame->kind), name);
    buffer_printf(out, "/>");
    if (width > 5 * LETTER_WIDTH) {
        buffer_printf(out, "<text x=\"%.1f\" y=\"%u\">", x + 3, y + ROW - 5);
        put_name(out, name, names->variants[node->key.frame], (size_t)(width - 6) / LETTER_WIDTH);
        buffer_printf(out, "</text>");
    }
    buffer_printf(out, "</g>\n");
}

/* Left blank, callees that are too narrow would pass for their caller's own time. */
static void put_stub(struct buffer *out, double from_x, double to_x, unsigned y)
{
    if (to_x - from_x >= NARROWEST_BOX)
        buffer_printf(out,
                      "<rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" fill=\"#888\">"
                      "<title>too narrow to draw</title></rect>\n",
                      from_x, y, to_x - from_x, STUB_HEIGHT);
}

/* Each of these draws from `y` down, and returns where it ends. */

static unsigned put_boxes(struct buffer *out, const struct flame *flame, unsigned y)
{
    AUTO_FREE double *x_of = memory_alloc(flame->nodes.count, sizeof *x_of);
    CLEANUP(names_deinit) struct names names = names_of(flame);
    unsigned bottom = y;

    x_of[0] = MARGIN;
    for (uint32_t id = 0; id < flame->nodes.count; id++) {
        const struct flame_node *node = flame_node(flame, id);
        double x = x_of[id], drawn_x = x;
        unsigned below = y + (node->depth + 1) * ROW;

        if (width_of(flame, id) < NARROWEST_BOX || !writers_may_grow(out))
            continue;
        put_box(out, flame, &names, id, x, below - ROW);
        bottom = MAX(bottom, below);
        for (uint32_t child = node->first_child; child;
             child = flame_node(flame, child)->next_sibling) {
            x_of[child] = x;
            x += width_of(flame, child);
            if (width_of(flame, child) >= NARROWEST_BOX) {
                put_stub(out, drawn_x, x_of[child], below);
                drawn_x = x;
            }
        }
        put_stub(out, drawn_x, x, below);
    }
    return bottom;
}

static unsigned put_legend(struct buffer *out, const struct flame *flame, unsigned y)
{
    static const char *const changes[] = {"less", "within noise", "more"};
    size_t x = MARGIN;

    for (size_t i = 0; i < (flame->compares ? COUNT_OF(changes) : COUNT_OF(paints)); i++) {
        const char *meaning = flame->compares ? changes[i] : paints[i].meaning;

        buffer_printf(out, "<rect x=\"%zu\" y=\"%u\" width=\"11\" height=\"11\"", x, y + 3);
        if (flame->compares)
            put_change_fill(out, (double)i - 1);
        else
            put_fill(out, paints[i].hue, paints[i].saturation, 75);
        buffer_printf(out, "/><text x=\"%zu\" y=\"%u\">%s</text>\n", x + 16, y + ROW - 5, meaning);
        x += 36 + strlen(meaning) * LETTER_WIDTH;
    }
    return y + ROW + MARGIN / 2;
}

static unsigned put_note(struct buffer *out, const char *prefix, const char *text, unsigned y)
{
    buffer_printf(out, "<text x=\"%d\" y=\"%u\"><title>", MARGIN, y + ROW - 5);
    put_text(out, text, SIZE_MAX);
    buffer_printf(out, "</title>%s", prefix);
    put_text(out, text, NOTE_LETTERS - strlen(prefix));
    buffer_printf(out, "</text>\n");
    return y + ROW;
}

void svg_write(const struct flame *flame, struct buffer *out)
{
    AUTO_FREE char *title = writers_title(flame->reply);
    AUTO_BUFFER struct buffer body = {0};
    const json_t *base = json_object_get(flame->reply, "base");
    AUTO_FREE char *base_title = base ? writers_title(base) : NULL;
    unsigned y = put_note(&body, "", title, MARGIN);
    size_t index;
    json_t *warning;

    if (base)
        y = put_note(&body, "against ", base_title, y);
    json_array_foreach (json_object_get(flame->reply, "warnings"), index, warning)
        y = put_note(&body, "warning: ", json_get_string(warning, "message"), y);
    y = put_boxes(&body, flame, put_legend(&body, flame, y));

    buffer_printf(out,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%1$d\" height=\"%2$u\" "
                  "viewBox=\"0 0 %1$d %2$u\" font-family=\"monospace\" font-size=\"11.6\">\n"
                  "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n%3$s</svg>\n",
                  WIDTH, y + MARGIN, buffer_string(&body));
}
