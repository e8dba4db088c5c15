/* A part of recipes.bpf.h: walks a thread's chain of Python frames. */
#pragma once

enum {
    PYTHON_MAX_THREADS = 256,
    PYTHON_FIRST_FOREIGN_OWNER = 3, /* frames from this owner on run no Python code */
    PYTHON_POINTER_TAGS = 7,
    LOOP_ON = 0,
    LOOP_DONE = 1,
};

/* Reads a member of a struct that has been copied. */
#define member(bytes, offset, type)                                         \
    ({                                                                      \
        __u64 at_ = (offset);                                               \
                                                                            \
        barrier_var(at_);                                                   \
        at_ <= sizeof(bytes) - sizeof(type) ? *(type *)((bytes) + at_) : 0; \
    })

static __always_inline bool python_is_own_thread(struct cook *cook, __u64 thread)
{
    struct kitchen *kitchen = cook->kitchen;

    return thread &&
           read_word(cook, thread + kitchen->recipe.python.thread_id) == kitchen->thread_pointer;
}

static long python_try_key(__u32 index, struct cook *cook)
{
    __u64 value = cook->kitchen->keys[2 * (index % GLIBC_KEY_COUNT) + 1];

    if (!python_is_own_thread(cook, value))
        return LOOP_ON;
    cook->kitchen->thread = value;
    return LOOP_DONE;
}

static long python_try_listed(__u32 index, struct cook *cook)
{
    struct kitchen *kitchen = cook->kitchen;

    if (python_is_own_thread(cook, kitchen->frame))
        kitchen->thread = kitchen->frame;
    kitchen->frame = read_word(cook, kitchen->frame + kitchen->recipe.python.next_thread);
    return kitchen->thread || !kitchen->frame;
}

/* CPython keeps a thread's state under a pthread key, which is quick to find with glibc. Otherwise
 * the interpreter's list has to be gone through. */
static __always_inline void python_find_thread(struct cook *cook)
{
    struct kitchen *kitchen = cook->kitchen;
    const struct python_recipe *recipe = &kitchen->recipe.python;

    kitchen->thread = 0;
    read_user(cook->task, kitchen->keys, sizeof kitchen->keys,
              kitchen->thread_pointer + GLIBC_KEYS);
    bpf_loop(GLIBC_KEY_COUNT, python_try_key, cook, 0);
    if (kitchen->thread)
        return;
    kitchen->frame = read_word(cook, read_word(cook, recipe->interpreters) + recipe->first_thread);
    bpf_loop(PYTHON_MAX_THREADS, python_try_listed, cook, 0);
}

static __noinline __u64 python_print_object(struct cook *cook, __u64 object, __u32 ascii_bytes)
{
    struct kitchen *kitchen = cook->kitchen;

    read_user(cook->task, kitchen->header, sizeof kitchen->header, object);

    struct python_text text = python_text_of(object, kitchen->header, ascii_bytes);
    __u64 size_bytes = text.size_bytes;
    __builtin_memset(kitchen->tail, 0, sizeof kitchen->tail);
    barrier_var(size_bytes);
    if (size_bytes > PYTHON_PRINT_BYTES)
        size_bytes = PYTHON_PRINT_BYTES;
    read_user(cook->task, kitchen->tail, size_bytes, text.address + text.size_bytes - size_bytes);
    return python_print_text(kitchen->tail, text.size_bytes);
}

/* Of the code object that has been copied. Neighbouring frames are mostly in one file. */
static __always_inline __u64 python_print(struct cook *cook)
{
    struct kitchen *kitchen = cook->kitchen;
    const struct python_recipe *recipe = &kitchen->recipe.python;
    __u64 file = member(kitchen->code_bytes, recipe->code_file, __u64);

    if (file != kitchen->last_file)
        kitchen->last_file_print = python_print_object(cook, file, recipe->ascii_bytes);
    kitchen->last_file = file;

    __u64 name = python_print_object(cook, member(kitchen->code_bytes, recipe->code_name, __u64),
                                     recipe->ascii_bytes);
    __u64 lines =
        python_print_object(cook, member(kitchen->code_bytes, recipe->code_lines, __u64), 0);
    return python_print_code(name, kitchen->last_file_print, lines,
                             member(kitchen->code_bytes, recipe->code_first_line, __u32));
}

static __always_inline void python_anchor(struct kitchen *kitchen, __u64 place)
{
    __u32 last = kitchen->count - 1;

    barrier_var(last);
    if (last < PYTHON_MAX_FRAMES && !kitchen->report.frames[last].anchor)
        kitchen->report.frames[last].anchor = place - kitchen->sp + 1;
}

static __always_inline void python_note_code(struct kitchen *kitchen, __u64 print)
{
    __u32 *seen = &seen_code[print % SEEN_CODE_SLOTS], mark = print >> 32;

    if (*seen != mark)
        kitchen->unseen = *seen = mark;
}

static long python_take_frame(__u32 index, struct cook *cook)
{
    struct kitchen *kitchen = cook->kitchen;
    const struct python_recipe *recipe = &kitchen->recipe.python;
    __u64 frame = kitchen->frame;

    if (!frame || read_user(cook->task, kitchen->frame_bytes, PYTHON_FRAME_BYTES, frame) != 0)
        return LOOP_DONE;

    __u8 owner = member(kitchen->frame_bytes, recipe->frame_owner, __u8);
    if (owner >= PYTHON_FIRST_FOREIGN_OWNER) {
        python_anchor(kitchen, frame);
        kitchen->frame = member(kitchen->frame_bytes, recipe->frame_previous, __u64);
        return LOOP_ON;
    }

    __u64 code = member(kitchen->frame_bytes, recipe->frame_code, __u64) & ~PYTHON_POINTER_TAGS;
    read_user(cook->task, kitchen->code_bytes, PYTHON_CODE_BYTES, code);
    if (*(__u64 *)(kitchen->code_bytes + PYTHON_OBJECT_TYPE) != recipe->code_type)
        return LOOP_DONE;

    struct python_frame taken = {code, python_print(cook),
                                 member(kitchen->frame_bytes, recipe->frame_instruction, __u64) -
                                     code - recipe->code_instructions};
    __u32 count = kitchen->count;
    barrier_var(count);
    if (count >= PYTHON_MAX_FRAMES)
        return LOOP_DONE;
    kitchen->report.frames[count] = taken;
    kitchen->count = count + 1;
    kitchen->frame = member(kitchen->frame_bytes, recipe->frame_previous, __u64);
    python_note_code(kitchen, taken.fingerprint);
    if (recipe->marks_entries && owner) {
        python_anchor(kitchen, kitchen->cframe);
        kitchen->cframe = read_word(cook, kitchen->cframe + recipe->cframe_previous);
    }
    return LOOP_ON;
}

static __always_inline void python_report(struct cook *cook)
{
    struct kitchen *kitchen = cook->kitchen;
    const struct python_recipe *recipe = &kitchen->recipe.python;

    python_find_thread(cook);
    kitchen->count = kitchen->last_file = 0;
    kitchen->cframe = kitchen->frame = read_word(cook, kitchen->thread + recipe->current_frame);
    if (recipe->has_cframe)
        kitchen->frame = read_word(cook, kitchen->cframe + recipe->cframe_frame);
    bpf_loop(2 * PYTHON_MAX_FRAMES, python_take_frame, cook, 0);
    kitchen->report.is_partial = kitchen->frame != 0;
    kitchen->report.size_bytes = __builtin_offsetof(struct recipe_report, frames) +
                                 kitchen->count * sizeof(struct python_frame);
}
