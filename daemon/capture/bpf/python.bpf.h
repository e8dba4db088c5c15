/* A part of configs.bpf.h: walks a thread's chain of Python frames. */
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

static __always_inline bool python_is_own_thread(struct reader_context *walk, __u64 thread)
{
    struct reader_scratch *scratch = walk->scratch;

    return thread &&
           read_word(walk, thread + scratch->config.python.thread_id) == scratch->thread_pointer;
}

static long python_try_key(__u32 index, struct reader_context *walk)
{
    __u64 value = walk->scratch->keys[2 * (index % GLIBC_KEY_COUNT) + 1];

    if (!python_is_own_thread(walk, value))
        return LOOP_ON;
    walk->scratch->thread = value;
    return LOOP_DONE;
}

static long python_try_listed(__u32 index, struct reader_context *walk)
{
    struct reader_scratch *scratch = walk->scratch;

    if (python_is_own_thread(walk, scratch->frame))
        scratch->thread = scratch->frame;
    scratch->frame = read_word(walk, scratch->frame + scratch->config.python.next_thread);
    return scratch->thread || !scratch->frame;
}

/* CPython keeps a thread's state under a pthread key, which is quick to find with glibc. Otherwise
 * the interpreter's list has to be gone through. */
static __always_inline void python_find_thread(struct reader_context *walk)
{
    struct reader_scratch *scratch = walk->scratch;
    const struct python_config *config = &scratch->config.python;

    scratch->thread = 0;
    read_user(walk->task, scratch->keys, sizeof scratch->keys,
              scratch->thread_pointer + GLIBC_KEYS);
    bpf_loop(GLIBC_KEY_COUNT, python_try_key, walk, 0);
    if (scratch->thread)
        return;
    scratch->frame = read_word(walk, read_word(walk, config->interpreters) + config->first_thread);
    bpf_loop(PYTHON_MAX_THREADS, python_try_listed, walk, 0);
}

static __noinline __u64 python_fingerprint_object(struct reader_context *walk, __u64 object,
                                                  __u32 ascii_bytes)
{
    struct reader_scratch *scratch = walk->scratch;

    read_user(walk->task, scratch->header, sizeof scratch->header, object);

    struct python_text text = python_text_of(object, scratch->header, ascii_bytes);
    __u64 size_bytes = text.size_bytes;
    __builtin_memset(scratch->tail, 0, sizeof scratch->tail);
    barrier_var(size_bytes);
    if (size_bytes > PYTHON_FINGERPRINT_BYTES)
        size_bytes = PYTHON_FINGERPRINT_BYTES;
    read_user(walk->task, scratch->tail, size_bytes, text.address + text.size_bytes - size_bytes);
    return python_fingerprint_text(scratch->tail, text.size_bytes);
}

/* Of the code object that has been copied. Neighbouring frames are mostly in one file. */
static __always_inline __u64 python_fingerprint(struct reader_context *walk)
{
    struct reader_scratch *scratch = walk->scratch;
    const struct python_config *config = &scratch->config.python;
    __u64 file = member(scratch->code_bytes, config->code_file, __u64);

    if (file != scratch->last_file)
        scratch->last_file_fingerprint = python_fingerprint_object(walk, file, config->ascii_bytes);
    scratch->last_file = file;

    __u64 name = python_fingerprint_object(
        walk, member(scratch->code_bytes, config->code_name, __u64), config->ascii_bytes);
    __u64 lines =
        python_fingerprint_object(walk, member(scratch->code_bytes, config->code_lines, __u64), 0);
    return python_fingerprint_code(name, scratch->last_file_fingerprint, lines,
                                   member(scratch->code_bytes, config->code_first_line, __u32));
}

static __always_inline void python_anchor(struct reader_scratch *scratch, __u64 place)
{
    __u32 last = scratch->count - 1;

    barrier_var(last);
    if (last < PYTHON_MAX_FRAMES && !scratch->report.frames[last].anchor)
        scratch->report.frames[last].anchor = place - scratch->sp + 1;
}

static __always_inline void python_note_code(struct reader_scratch *scratch, __u64 fingerprint)
{
    __u32 *seen = &seen_code[fingerprint % SEEN_CODE_SLOTS], mark = fingerprint >> 32;

    if (*seen != mark)
        scratch->unseen = *seen = mark;
}

static long python_take_frame(__u32 index, struct reader_context *walk)
{
    struct reader_scratch *scratch = walk->scratch;
    const struct python_config *config = &scratch->config.python;
    __u64 frame = scratch->frame;

    if (!frame || read_user(walk->task, scratch->frame_bytes, PYTHON_FRAME_BYTES, frame) != 0)
        return LOOP_DONE;

    __u8 owner = member(scratch->frame_bytes, config->frame_owner, __u8);
    if (owner >= PYTHON_FIRST_FOREIGN_OWNER) {
        python_anchor(scratch, frame);
        scratch->frame = member(scratch->frame_bytes, config->frame_previous, __u64);
        return LOOP_ON;
    }

    __u64 code = member(scratch->frame_bytes, config->frame_code, __u64) & ~PYTHON_POINTER_TAGS;
    read_user(walk->task, scratch->code_bytes, PYTHON_CODE_BYTES, code);
    if (*(__u64 *)(scratch->code_bytes + PYTHON_OBJECT_TYPE) != config->code_type)
        return LOOP_DONE;

    struct python_frame taken = {code, python_fingerprint(walk),
                                 member(scratch->frame_bytes, config->frame_instruction, __u64) -
                                     code - config->code_instructions};
    __u32 count = scratch->count;
    barrier_var(count);
    if (count >= PYTHON_MAX_FRAMES)
        return LOOP_DONE;
    scratch->report.frames[count] = taken;
    scratch->count = count + 1;
    scratch->frame = member(scratch->frame_bytes, config->frame_previous, __u64);
    python_note_code(scratch, taken.fingerprint);
    if (config->marks_entries && owner) {
        python_anchor(scratch, scratch->cframe);
        scratch->cframe = read_word(walk, scratch->cframe + config->cframe_previous);
    }
    return LOOP_ON;
}

static __always_inline void python_report(struct reader_context *walk)
{
    struct reader_scratch *scratch = walk->scratch;
    const struct python_config *config = &scratch->config.python;

    python_find_thread(walk);
    scratch->count = scratch->last_file = 0;
    scratch->cframe = scratch->frame = read_word(walk, scratch->thread + config->current_frame);
    if (config->has_cframe)
        scratch->frame = read_word(walk, scratch->cframe + config->cframe_frame);
    bpf_loop(2 * PYTHON_MAX_FRAMES, python_take_frame, walk, 0);
    scratch->report.is_partial = scratch->frame != 0;
    scratch->report.size_bytes = __builtin_offsetof(struct runtime_report, frames) +
                                 scratch->count * sizeof(struct python_frame);
}
