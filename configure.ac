AC_INIT([profd], [0.2.0])
AC_CONFIG_SRCDIR([daemon/main.c])
AC_CONFIG_AUX_DIR([.build-aux])
AC_CONFIG_HEADERS([build-config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AM_PROG_AR
AC_PROG_RANLIB

AC_CANONICAL_HOST
AS_CASE([$host], [x86_64-*linux* | aarch64-*linux*], [],
        [AC_MSG_ERROR([profd runs on Linux on x86-64 and arm64])])
AM_CONDITIONAL([ON_ARM64], [test "$host_cpu" = aarch64])

AC_ARG_WITH([bpf], [AS_HELP_STRING([--without-bpf], [sample with perf alone: needs no libbpf or clang])])
AM_CONDITIONAL([WITH_BPF], [test "$with_bpf" != no])

dnl PROFD_LACKS(WHAT): gives up, and says what else to do.
AC_DEFUN([PROFD_LACKS], [AC_MSG_ERROR([$1
On Debian and Ubuntu, packaging/quickstart.sh build installs what the system offers.
Where that is too old, use the self-contained build: see docs/install.md])])

dnl PROFD_NEEDS_FUNCTION(NAME, WHAT): distributions backport, so no version is asked for.
AC_DEFUN([PROFD_NEEDS_FUNCTION], [AC_CHECK_FUNC([$1], [], [PROFD_LACKS([$2])])])

# libbpf changed how it reports errors in 1.0, and no function tells of that.
AM_COND_IF([WITH_BPF], [LIBBPF="libbpf >= 1.0"], [LIBBPF=])

m4_ifndef([PKG_CHECK_MODULES], [m4_fatal([pkg-config is missing; run packaging/quickstart.sh build])])
PKG_CHECK_MODULES([COMMON], [jansson libxxhash libzstd])
AM_COND_IF([WITH_BPF], [PKG_CHECK_EXISTS([$LIBBPF], [],
           [PROFD_LACKS([libbpf 1.0 is missing; install it, or give --without-bpf])])])
PKG_CHECK_MODULES([DAEMON], [$LIBBPF libelf libdw sqlite3 libevent libevent_pthreads liblzma libseccomp zlib])
PKG_CHECK_MODULES([CLIENT], [libmd smartcols])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [AC_MSG_WARN([without cmocka, make check will fail])])
AC_CHECK_HEADER([elfutils/debuginfod.h], [], [PROFD_LACKS([libdebuginfod is missing])])
AC_CHECK_HEADER([curl/curl.h], [], [PROFD_LACKS([libcurl is missing])])
AC_CHECK_HEADER([capstone/capstone.h], [], [PROFD_LACKS([Capstone is missing])])
AC_CHECK_LIB([resolv], [__b64_pton], [COMMON_LIBS="$COMMON_LIBS -lresolv"])
AC_CHECK_LIB([Zydis], [ZydisDecoderDecodeFull], [DAEMON_LIBS="$DAEMON_LIBS -lZydis"],
             [PROFD_LACKS([Zydis 4 is missing])])
AC_CHECK_LIB([iberty], [rust_demangle_callback], [DAEMON_LIBS="$DAEMON_LIBS -liberty"],
             [PROFD_LACKS([libiberty is missing])])
AC_CHECK_HEADERS([libiberty/demangle.h demangle.h], [break])
AS_IF([test "$ac_cv_header_libiberty_demangle_h" != yes && test "$ac_cv_header_demangle_h" != yes],
      [PROFD_LACKS([the header demangle.h of libiberty is missing])])
AC_SEARCH_LIBS([dlopen], [dl])
AC_CHECK_FUNCS([arc4random sigabbrev_np])
AC_CHECK_DECLS([FUTEX_LOCK_PI2], [], [], [#include <linux/futex.h>])
AH_BOTTOM([#include "base/libc_gaps.h"])

# These tell a library that has all that profd uses.
profd_saved_CFLAGS=$CFLAGS profd_saved_LIBS=$LIBS
CFLAGS="$CFLAGS $COMMON_CFLAGS $DAEMON_CFLAGS" LIBS="$COMMON_LIBS $DAEMON_LIBS $CLIENT_LIBS $LIBS"
AC_CHECK_DECL([json_object_update_new], [], [PROFD_LACKS([jansson is older than 2.13])],
              [#include <jansson.h>])
PROFD_NEEDS_FUNCTION([ZSTD_compressStream2], [libzstd is older than 1.4])
PROFD_NEEDS_FUNCTION([dwarf_get_units], [libdw is older than 0.171])
PROFD_NEEDS_FUNCTION([event_base_get_num_events], [libevent is older than 2.1])
PROFD_NEEDS_FUNCTION([scols_table_enable_noencoding], [libsmartcols is older than 2.31])
AC_MSG_CHECKING([whether SQLite knows the SQL that profd uses])
AC_RUN_IFELSE([AC_LANG_PROGRAM([[#include <sqlite3.h>]], [[
    sqlite3 *db;
    return sqlite3_open(":memory:", &db) ||
           sqlite3_exec(db, "SELECT iif(1, 2, 3) FROM sqlite_schema", 0, 0, 0);]])],
              [AC_MSG_RESULT([yes])],
              [AC_MSG_RESULT([no]); PROFD_LACKS([SQLite is older than 3.33])],
              [AC_MSG_RESULT([assumed])])
CFLAGS=$profd_saved_CFLAGS LIBS=$profd_saved_LIBS

AC_ARG_VAR([CLANG], [the compiler for BPF programs])
AC_ARG_VAR([BPFTOOL], [bpftool, which embeds them])
AC_ARG_VAR([EMULATOR], [in a cross build, a command that runs the programs that are built])
AC_ARG_VAR([PYTHON], [a Python that has pytest, for the tests])
AC_PATH_PROG([PYTHON], [python3], [python3], [/usr/bin:$PATH])
AM_COND_IF([WITH_BPF], [
    AC_PATH_PROGS([CLANG], [clang clang-14])
    AC_MSG_CHECKING([whether clang compiles for BPF])
    echo 'int seen; __attribute__((section("perf_event"))) int run(void *c) { return seen++; }' >conftest.c
    AS_IF([test -n "$CLANG" && $CLANG -target bpf -mcpu=v3 -O2 -g -c conftest.c -o conftest.bpf.o 2>&AS_MESSAGE_LOG_FD],
          [AC_MSG_RESULT([yes])],
          [AC_MSG_RESULT([no]); PROFD_LACKS([clang with its BPF target is missing; install it, or give --without-bpf])])

    # Ubuntu's bpftool is a script that wants the running kernel's own tools. Those of any kernel
    # will do here, and the newest are tried first.
    AC_MSG_CHECKING([for a bpftool that works])
    profd_kernel_tools=$(ls -drv /usr/lib/linux-tools/*/bpftool /usr/lib/linux-*tools-*/bpftool 2>/dev/null)
    profd_bpftools=${BPFTOOL:-$(command -v bpftool) /usr/sbin/bpftool /sbin/bpftool $profd_kernel_tools}
    BPFTOOL=
    for profd_tool in $profd_bpftools; do
        rm -f conftest.linked.o
        AS_IF([{ $profd_tool gen object conftest.linked.o conftest.bpf.o &&
                 $profd_tool gen skeleton conftest.linked.o name probe | grep probe__load; } >&AS_MESSAGE_LOG_FD 2>&1],
              [BPFTOOL=$profd_tool; break])
    done
    AC_MSG_RESULT([${BPFTOOL:-none}])
    AS_IF([test -z "$BPFTOOL"],
          [PROFD_LACKS([no bpftool here can link BPF objects; install bpftool (on Ubuntu, linux-tools-generic), or give --without-bpf])])
])
AC_SUBST([MULTIARCH], [$($CC -print-multiarch)])
AC_SUBST([SYSROOT], [$($CC -print-sysroot 2>/dev/null)])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AS_IF([test "$enable_sanitizers" = yes],
      [SANITIZERS="-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"])
AC_SUBST([WERROR])
AC_SUBST([SANITIZERS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
