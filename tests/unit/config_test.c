/* profd.conf is read as it was meant, however it was saved. */
#include "config/config.h"
#include "unit.h"

#define AUTO_CONFIG CLEANUP(config_deinit)

/* The socket is given, so that the environment has no say. */
static struct error *load_file(struct config *config, char *flag)
{
    char *argv[] = {"profd", "--config", "profd.conf", "--socket=profd.sock", flag, NULL};
    enum config_action action;
    return config_load(config, flag ? 5 : 4, argv, &action);
}

static struct error *load(struct config *config, const char *text, char *flag)
{
    scratch_write_text("profd.conf", text);
    return load_file(config, flag);
}

static void spellings_mean_the_same(void **state)
{
    static const char *const cases[] = {
        "max-size = 2G",
        "max-size=2G\n",
        "\xef\xbb\xbfmax-size = 2G\n",
        "# note\r\nmax-size = 2G\r\n",
        "# note\rmax-size = 2G\r",
        "MAX_Size = 2g",
        "\tmax-size\t2 GiB ",
        "max-size: 2G",
        "--max-size=2G",
        "max-size = \"2G\"",
        "max-size = '2G' # note",
        "max-size = 2G# note",
        "max-size = 2G ; note",
        "max-size = 2G # it\u2019s enough",
        "[profd]\nmax-size = 2G",
        "max-size = 2G\nmax-size = 2G",
    };
    each_case (text, cases) {
        AUTO_CONFIG struct config config;
        assert_ok(load(&config, *text, NULL));
        assert_that(config.max_size_bytes == INT64_C(2) << 30, "%s", *text);
    }
}

static void text_that_only_looks_right_is_refused_by_its_cause(void **state)
{
    static const char *const cases[][2] = {
        {"\r\nmax-size\u00a0= 2G", "profd.conf:2: this line has a no-break space"},
        {"state-dir = \u201c/data\u201d", "a curly quote"},
        {"host-name = db\u200b1", "a zero-width space"},
        {"#\n\ufeffmax-size = 2G", "profd.conf:2: this line has a byte order mark"},
    };
    AUTO_CONFIG struct config wide;

    each_case (wrong, cases) {
        AUTO_CONFIG struct config config;

        assert_error(load(&config, (*wrong)[0], NULL), ERROR_INVALID, (*wrong)[1]);
    }
    scratch_write("profd.conf", BYTES("\xff\xfe#\0\n\0"));
    assert_error(load_file(&wide, NULL), ERROR_INVALID, "UTF-16");
}

static void paths_keep_their_marks_and_case(void **state)
{
    static const char *const cases[][2] = {
        {"state-dir = /Data/a#1 # note", "/Data/a#1"},
        {"state-dir = \"/a # b\"", "/a # b"},
        {"state-dir = /a b=c:d", "/a b=c:d"},
        {"state-dir = /it's", "/it's"},
    };
    each_case (c, cases) {
        AUTO_CONFIG struct config config;
        assert_ok(load(&config, (*c)[0], NULL));
        assert_string_equal(config.state_dir, (*c)[1]);
    }
}

static void errors_name_the_line_and_the_remedy(void **state)
{
    static const char *const cases[][2] = {
        {"frequncy = 19", "did you mean frequency?"},
        {"colour = red", "--help"},
        {"frequency = 0", "1 to 9999"},
        {"frequency = 10000", "1 to 9999"},
        {"frequency = fast", "digits"},
        {"frequency =", "give HZ"},
        {"bucket = 5", "unit"},
        {"bucket = 6m", "1s to 5m"},
        {"listen = 9919", "127.0.0.1:9919"},
        {"listen = 127.0.0.1:65536", "127.0.0.1:9919"},
        {"only-pid = 1, x", "'x'"},
        {"serve-only = maybe", "yes"},
        {"state-dir = \"/a", "closing"},
        {"[daemon]", "remove"},
        {"retention = 2d", "line 2"},
    };
    each_case (c, cases) {
        AUTO_CONFIG struct config config;
        AUTO_FREE char *text = memory_format("# note\r\nretention = 1d\r\n\r\n%s\r\n", (*c)[0]);
        struct error *error = load(&config, text, NULL);
        assert_that(error && strstr(error->message, "profd.conf:4: "), "%s", (*c)[0]);
        assert_error(error, ERROR_INVALID, (*c)[1]);
    }
}

static void a_binary_file_is_refused(void **state)
{
    AUTO_CONFIG struct config config;
    scratch_write("profd.conf", BYTES("frequency = 1\0009"));
    assert_error(load_file(&config, NULL), ERROR_INVALID, "is not text");
}

static void lists_add_up_and_flags_win(void **state)
{
    static const char text[] = "only-pid = 1, 2\nonly-pid = 3\nfrequency = 49";
    AUTO_CONFIG struct config from_file, from_flag;

    assert_ok(load(&from_file, text, "--frequency=99"));
    assert_int_equal(from_file.frequency_hz, 99);
    assert_int_equal(from_file.only_pids.count, 3);
    assert_ok(load(&from_flag, text, "--only-pid=9"));
    assert_int_equal(from_flag.frequency_hz, 49);
    assert_int_equal(from_flag.only_pids.count, 1);
    assert_int_equal(from_flag.only_pids.at[0], 9);
}

static void printed_settings_read_back(void **state)
{
    AUTO_CONFIG struct config first, second;
    assert_ok(load(&first,
                   "state-dir = '/a \"b\" #c'\nretention = 36h\nmax-size = 1.5G\n"
                   "token-file = /it's \"here\"\nhost-name = 'box\f'",
                   NULL));
    FILE *file = fopen("profd.conf", "w");
    config_print(&first, file);
    assert_int_equal(fclose(file), 0);

    assert_ok(load_file(&second, NULL));
    assert_string_equal(second.state_dir, "/a \"b\" #c");
    assert_string_equal(second.token_file, "/it's \"here\"");
    assert_string_equal(second.host_name, "box\f");
    assert_int_equal(second.retention_ms, 36 * MS_PER_HOUR);
    assert_int_equal(second.max_size_bytes, 1536 * MIB);
}

GROUP(config, TEST(spellings_mean_the_same),
      TEST(text_that_only_looks_right_is_refused_by_its_cause),
      TEST(paths_keep_their_marks_and_case), TEST(errors_name_the_line_and_the_remedy),
      TEST(a_binary_file_is_refused), TEST(lists_add_up_and_flags_win),
      TEST(printed_settings_read_back))
