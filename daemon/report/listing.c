#include "report/listing.h"

#include <inttypes.h>

#include "report/report.h"
#include "symbol/demangle.h"

struct lister {
    struct listing *listing;
    const struct answer *answer;
    const struct subject_function *subject;
    const char *name;
    struct table callees, copies;
    id_list copy_counts; /* by function */
};

struct copy {
    struct {
        uint32_t parent, function, mark;
    } key;
    uint32_t number;
};

struct callee {
    struct {
        uint32_t instruction, name;
    } key;
    uint64_t weight;
};

static uint32_t add_string(struct listing *listing, const char *raw)
{
    AUTO_FREE char *text = text_escape(raw, TEXT_UTF8);

    return pool_intern_string(&listing->strings, text);
}

static uint32_t add_function(struct listing *listing, const char *symbol)
{
    AUTO_BUFFER struct buffer name = {0};

    demangle(symbol, &name);
    return add_string(listing, buffer_string(&name));
}

static uint32_t add_symbol(struct listing *listing, const char *symbol)
{
    AUTO_BUFFER struct buffer name = {0};

    demangle_part(symbol, &name);
    return add_string(listing, buffer_string(&name));
}

static uint32_t number_copy(struct lister *lister, const struct line_key *line, uint32_t mark)
{
    struct copy wanted = {.key = {line->parent, line->function, mark}};
    struct copy *copy = table_ensure(&lister->copies, &wanted.key);

    array_extend(&lister->copy_counts, (size_t)line->function + 1);
    if (!copy->number)
        copy->number = ++lister->copy_counts.at[line->function];
    return copy->number;
}

/* `outermost` names the real function, in place of the debug info's name for it. */
static uint32_t add_lines(struct lister *lister, const struct notes *notes,
                          const struct noted_position *positions, uint32_t count,
                          uint32_t outermost)
{
    struct listing *listing = lister->listing;
    uint32_t id = 0;

    for (uint32_t i = count; i-- > 0;) {
        struct line_key key = {id, outermost, .line = positions[i].line};

        if (id || !outermost)
            key.function = add_function(listing, notes_string(notes, positions[i].function));
        if (id)
            key.copy = number_copy(lister, &key, positions[i].copy);
        key.file = add_string(listing, notes_string(notes, positions[i].file));
        id = table_intern(&listing->lines, &key);
    }
    return id;
}

static bool is_within(const struct listing *listing, uint32_t line, const char *function)
{
    for (; line; line = listing_line(listing, line)->key.parent) {
        if (strcmp(listing_string(listing, listing_line(listing, line)->key.function), function) ==
            0)
            return true;
    }
    return false;
}

/* Whether the subject is only inlined into it, so that the rest of it does not matter. */
static bool is_mere_host(const struct lister *lister, const struct piece *piece)
{
    AUTO_BUFFER struct buffer name = {0};

    array_each (id, &lister->subject->frames) {
        const struct frame *frame = dictionary_frame(&lister->answer->dictionary, *id);

        if (piece_holds(piece, frame->address) && !(frame->flags & FRAME_INLINED))
            return false;
    }
    demangle(notes_string(&piece->notes, piece->symbol), &name);
    return strcmp(buffer_string(&name), lister->name) != 0;
}

static void list_piece(struct lister *lister, const struct piece *piece, enum syntax syntax)
{
    struct listing *listing = lister->listing;
    struct machine_code code = piece_code(piece);
    bool is_host = is_mere_host(lister, piece);
    uint32_t outermost = is_host ? add_function(listing, notes_string(&piece->notes, piece->symbol))
                                 : add_string(listing, lister->name);
    uint32_t symbol = add_symbol(listing, notes_string(&piece->notes, piece->symbol));
    const struct noted_position *positions, *before = NULL;
    char text[INSTRUCTION_TEXT_SIZE];
    uint32_t line = 0;

    for (struct instruction at; disassembly_next(&code, &at, syntax, text); before = positions) {
        uint32_t count = piece_positions_at(piece, at.address, &positions);

        if (positions != before)
            line = add_lines(lister, &piece->notes, positions, count, outermost);
        if (!is_host || is_within(listing, line, lister->name))
            array_push(&listing->instructions,
                       (struct listed_instruction){at.address - piece->file_address + piece->start,
                                                   piece, at, add_string(listing, text), symbol,
                                                   piece->start, line});
    }
}

static int compare_addresses(const void *left, const void *right)
{
    return COMPARE(((const struct listed_instruction *)left)->frame_address,
                   ((const struct listed_instruction *)right)->frame_address);
}

static struct listed_instruction *instruction_at(const struct listing *listing, uint64_t address)
{
    size_t rank = array_rank(&listing->instructions, frame_address, address);
    struct listed_instruction *found = rank ? &listing->instructions.at[rank - 1] : NULL;

    return found && address - found->frame_address < found->decoded.size_bytes ? found : NULL;
}

static void sort_instructions(struct listing *listing)
{
    array_sort(&listing->instructions, compare_addresses);
    array_drop_repeats(&listing->instructions, .frame_address);
}

/* Every sample gets a row, with or without its code. The kernel's go by their offsets. */
static void list_uncovered(struct lister *lister)
{
    const struct dictionary *dictionary = &lister->answer->dictionary;
    struct listing *listing = lister->listing;
    AUTO_ARRAY id_list uncovered = {0};

    array_each (id, &lister->subject->frames) {
        const struct frame *frame = dictionary_frame(dictionary, *id);

        if (!(frame->flags & FRAME_BLURRED) && !instruction_at(listing, frame->address))
            array_push(&uncovered, *id);
    }
    array_each (id, &uncovered) {
        const struct frame *frame = dictionary_frame(dictionary, *id);
        const struct notes *notes = &lister->answer->files.by_code.at[frame->code];
        const struct noted_address *noted = notes_find_address(notes, frame->address);
        bool in_kernel = dictionary_code(dictionary, frame->code)->kind == CODE_KERNEL;
        struct listed_instruction row = {
            frame->address, .decoded = {in_kernel ? frame->offset : frame->address, 1}};

        if (in_kernel) {
            row.symbol = add_symbol(listing, dictionary_string(dictionary, frame->symbol));
            row.part = frame->address - frame->offset;
        }
        if (noted && noted->position_count)
            row.line = add_lines(lister, notes, &notes->positions.at[noted->first_position],
                                 noted->position_count, 0);
        array_push(&listing->instructions, row);
    }
    sort_instructions(listing);
}

static void add_cost(struct listing_cost *cost, bool is_self, uint32_t stack, struct amount amount)
{
    if (is_self)
        amount_add(&cost->self, amount);
    else if (cost->counted_for != stack)
        amount_add(&cost->beneath, amount);
    cost->counted_for = is_self ? cost->counted_for : stack;
}

/* `callee` is the frame that it called, or NULL. */
static void charge(struct lister *lister, const struct frame *frame, const struct frame *callee,
                   uint32_t stack, struct amount amount)
{
    struct listing *listing = lister->listing;
    struct listed_instruction *at = instruction_at(listing, frame->address);

    if (!at)
        return;
    /* In a system call, a thread's place is the instruction after it. */
    if (callee && at > listing->instructions.at && at[-1].decoded.flow == FLOW_SYSCALL &&
        at->frame_address == frame->address &&
        dictionary_code(&lister->answer->dictionary, callee->code)->kind == CODE_KERNEL)
        at--;
    add_cost(&at->cost, !callee, stack, amount);
    for (uint32_t line = at->line; line; line = listing_line(listing, line)->key.parent)
        add_cost(&((struct listed_line *)table_at(&listing->lines, line))->cost, !callee, stack,
                 amount);
    if (!callee)
        return;

    struct callee wanted = {.key = {(uint32_t)(at - listing->instructions.at), callee->name}};
    struct callee *sum = table_ensure(&lister->callees, &wanted.key);
    sum->weight += amount.weight;
    if (sum->weight > at->callee_weight) {
        at->callee = callee->name;
        at->callee_weight = sum->weight;
    }
}

/* A real frame comes after the calls that were inlined into it, and has the same address. */
static void charge_stack(struct lister *lister, uint32_t leaf, struct amount amount)
{
    const struct dictionary *dictionary = &lister->answer->dictionary;
    const struct frame *callee = NULL;
    bool is_wanted = false, is_counted = false;

    for (uint32_t id = leaf; id; id = dictionary_stack(dictionary, id)->caller) {
        const struct frame *frame = dictionary_leaf(dictionary, id);

        is_wanted |= lister->subject->has_frame[dictionary_stack(dictionary, id)->frame];
        if (frame->flags & FRAME_INLINED)
            continue;
        if (is_wanted && !is_counted) {
            add_cost(&lister->listing->cost, !callee, leaf, amount);
            amount_add(&lister->listing->total, amount);
        }
        if (is_wanted && frame->flags & FRAME_BLURRED)
            amount_add(&lister->listing->blurred, amount);
        else if (is_wanted)
            charge(lister, frame, callee, leaf, amount);
        is_counted |= is_wanted;
        is_wanted = false;
        callee = frame;
    }
}

void listing_init(struct listing *listing, const struct answer *answer,
                  const struct subject_function *subject, enum syntax syntax)
{
    struct lister lister = {listing,
                            answer,
                            subject,
                            dictionary_string(&answer->dictionary, subject->name),
                            TABLE_BY_KEY(struct callee),
                            TABLE_BY_KEY(struct copy)};
    AUTO_FREE struct amount *by_stack = report_sum_by_stack(answer);

    *listing = (struct listing){.lines = TABLE_BY_KEY(struct listed_line)};
    pool_intern_string(&listing->strings, "");
    table_append(&listing->lines, &(struct listed_line){.key.parent = UINT32_MAX});
    if (!subject->frames.count)
        return;

    array_each (piece, &subject->pieces.list)
        list_piece(&lister, piece, syntax);
    sort_instructions(listing);
    list_uncovered(&lister);
    for (uint32_t leaf = 1; leaf < answer->dictionary.stacks.count; leaf++) {
        if (by_stack[leaf].weight)
            charge_stack(&lister, leaf, by_stack[leaf]);
    }
    table_clear(&lister.callees);
    table_clear(&lister.copies);
    array_deinit(&lister.copy_counts);
}

void listing_deinit(struct listing *listing)
{
    pool_clear(&listing->strings);
    array_deinit(&listing->instructions);
    table_clear(&listing->lines);
}
