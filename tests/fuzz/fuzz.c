#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "object/elf.h"
#include "unit/unit.h"

void fuzz_sow_text(const char *format, ...)
{
    AUTO_BUFFER struct buffer text = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    fuzz_sow(text.at, text.count);
}

static void read_sample(const char *sample, struct buffer *contents)
{
    AUTO_FREE char *path = memory_format("../../samples/%s", sample);

    scratch_read(path, contents);
}

void fuzz_sow_sample(const char *sample)
{
    AUTO_BUFFER struct buffer contents = {0};

    read_sample(sample, &contents);
    fuzz_sow(contents.at, contents.count);
}

void fuzz_sow_section(const char *sample, const char *section)
{
    AUTO_BUFFER struct buffer contents = {0};
    AUTO_CLOSE int fd = -1;
    GElf_Shdr header;

    read_sample(sample, &contents);
    fuzz_fill_file(&fd, cursor_over(contents.at, contents.count));

    AUTO_ELF Elf *elf = elf_open(fd);
    assert_that(elf_find_section(elf, section, &header), "%s has no %s", sample, section);
    fuzz_sow(contents.at + header.sh_offset, header.sh_size);
}

char *fuzz_string(struct cursor input)
{
    AUTO_BUFFER struct buffer text = {0};

    buffer_put(&text, input.at, input.left);
    return memory_copy_string(buffer_string(&text));
}

void fuzz_fill_file(int *fd, struct cursor contents)
{
    if (*fd < 0)
        *fd = memfd_create("fuzz", MFD_CLOEXEC);
    assert_that(pwrite(*fd, contents.at, contents.left, 0) == (ssize_t)contents.left &&
                    ftruncate(*fd, (off_t)contents.left) == 0,
                "cannot write a file in memory");
}

void fuzz_read_string(const char *text)
{
    volatile size_t length = strlen(text ?: "");

    (void)length;
}
