#include <stdlib.h>

#include "memtrace/text.h"
#include "unit.h"

#define assert_quoted(arguments, expected) assert_made(quote_arguments(arguments, sizeof(arguments)), expected)

static void assert_made(char *text, const char *expected)
{
    assert_string_equal(text, expected);
    free(text);
}

TEST(printable_text_stays)
{
    assert_made(terminal_safe("données/実験 \xf0\x9f\x99\x82 <b>%s"), "données/実験 \xf0\x9f\x99\x82 <b>%s");
}

TEST(control_characters_are_spelled_out)
{
    assert_made(terminal_safe("\033[2J\r\n\x7f"), "\\x1b[2J\\x0d\\n\\x7f");
    assert_made(terminal_safe("\xc2\x9b"), "\\xc2\\x9b");
    assert_made(terminal_safe((char[]){'\xe2', '\x80', '\xae', 0}), "\\xe2\\x80\\xae"); /* right-to-left override */
}

TEST(invalid_bytes_are_spelled_out)
{
    assert_made(terminal_safe("\xff-\x80"), "\\xff-\\x80");
    assert_made(terminal_safe("\xe2\x82"), "\\xe2\\x82");
    assert_made(terminal_safe("\xc0\xaf"), "\\xc0\\xaf");                   /* overlong */
    assert_made(terminal_safe("\xed\xa0\x80"), "\\xed\\xa0\\x80");          /* a surrogate */
    assert_made(terminal_safe("\xf4\x90\x80\x80"), "\\xf4\\x90\\x80\\x80"); /* beyond Unicode */
}

TEST(arguments_as_a_shell_would_take_them)
{
    assert_quoted("python\0train.py\0--size=3", "python train.py --size=3");
    assert_quoted("sh\0-c\0echo $HOME; ls *", "sh -c 'echo $HOME; ls *'");
    assert_quoted("echo\0\0it's", "echo '' 'it'\\''s'");
    assert_quoted("''''", "''\\'''\\'''\\'''\\'''");
    assert_made(quote_arguments("cut\0short", 6), "cut sh");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(printable_text_stays),
        cmocka_unit_test(control_characters_are_spelled_out),
        cmocka_unit_test(invalid_bytes_are_spelled_out),
        cmocka_unit_test(arguments_as_a_shell_would_take_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
