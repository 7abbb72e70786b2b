#include "symbols/demangle.h"
#include "unit.h"

TEST(cxx_names_lose_types_and_parameters)
{
    assert_string_equal(demangle("_ZN4grid5Table4growEm"), "grid::Table::grow");
    assert_string_equal(demangle("_ZNSt6vectorIdSaIdEE17_M_default_appendEm"), "std::vector::_M_default_append");
    assert_string_equal(demangle("_Z4fillIdEvRSt6vectorIT_SaIS1_EE"), "fill");
    assert_string_equal(demangle("_ZNK5Table4sizeEv"), "Table::size");
    assert_string_equal(demangle("_ZN12_GLOBAL__N_14loadEv"), "load");
    assert_string_equal(demangle("_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE9_M_createERmm"),
                        "std::basic_string::_M_create");
}

TEST(operators_and_lambdas_keep_their_names)
{
    assert_string_equal(demangle("_Znwm"), "operator new");
    assert_string_equal(demangle("_Znam"), "operator new[]");
    assert_string_equal(demangle("_ZN3LoglsEi"), "Log::operator<<");
    assert_string_equal(demangle("_ZZ4mainENKUlvE_clEv"), "main::{lambda}::operator()");
}

TEST(compiler_suffixes_go)
{
    assert_string_equal(demangle("load.constprop.0"), "load");
    assert_string_equal(demangle("_ZN4grid5Table4growEm.cold"), "grid::Table::grow");
    assert_string_equal(demangle("fopen@@GLIBC_2.2.5"), "fopen");
}

TEST(fortran_and_rust_names_are_read)
{
    assert_string_equal(demangle("__mesh_MOD_refine"), "mesh::refine");
    assert_string_equal(demangle("mesh_mp_refine_"), "mesh::refine");
    assert_string_equal(demangle("_ZN5alloc7raw_vec15RawVec$LT$T$GT$4grow17h0123456789abcdefE"),
                        "alloc::raw_vec::RawVec<T>::grow");
}

__attribute__((weak)) void rust_demangle_callback(void);

TEST(rusts_own_scheme_is_read)
{
    if (!rust_demangle_callback) {
        print_message("this build has no libiberty\n");
        skip();
    }
    assert_string_equal(demangle("_RNvXCslCIAqueYAw2_1hINtB2_1ThENtB2_1G1gB2_"), "h::T::g");
    assert_string_equal(demangle("_RNCINvMs_CslCIAqueYAw2_1hINtB7_1ThE1nmE0B7_.llvm.123"), "h::T::n::{closure#0}");
    assert_string_equal(demangle("_RINvNtCsgEmfK2I1SDS_4core3ptr13drop_in_placeINtCslCIAqueYAw2_1h1ThEEBJ_"),
                        "core::ptr::drop_in_place");
    assert_string_equal(demangle("_RNvB_1a"), "_RNvB_1a"); /* it refers to itself */
    assert_string_equal(demangle("_Reset"), "_Reset");
}

TEST(other_names_stay)
{
    assert_string_equal(demangle("main"), "main");
    assert_string_equal(demangle("_Znot_mangled"), "_Znot_mangled");
    assert_string_equal(demangle(""), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cxx_names_lose_types_and_parameters),
        cmocka_unit_test(operators_and_lambdas_keep_their_names),
        cmocka_unit_test(compiler_suffixes_go),
        cmocka_unit_test(fortran_and_rust_names_are_read),
        cmocka_unit_test(rusts_own_scheme_is_read),
        cmocka_unit_test(other_names_stay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
