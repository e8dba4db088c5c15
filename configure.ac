AC_INIT([profd], [0.1.0])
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
AS_CASE([$host], [x86_64-*linux*], [], [AC_MSG_ERROR([profd runs on Linux on x86-64])])

AC_ARG_WITH([bpf], [AS_HELP_STRING([--without-bpf], [sample with perf alone: needs no libbpf or clang])])
AM_CONDITIONAL([WITH_BPF], [test "$with_bpf" != no])
AM_COND_IF([WITH_BPF], [LIBBPF="libbpf >= 1.1"], [LIBBPF=])

m4_ifndef([PKG_CHECK_MODULES], [m4_fatal([pkg-config is missing; run packaging/quickstart.sh build])])
PKG_CHECK_MODULES([COMMON], [jansson >= 2.14 libxxhash libzstd])
PKG_CHECK_MODULES([DAEMON], [$LIBBPF libelf >= 0.188 libdw >= 0.188 sqlite3 >= 3.40
                             libevent >= 2.1 libevent_pthreads liblzma libseccomp zlib])
PKG_CHECK_MODULES([CLIENT], [libmd smartcols])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [AC_MSG_WARN([without cmocka, make check will fail])])
AC_CHECK_HEADER([elfutils/debuginfod.h], [],
                [AC_MSG_ERROR([libdebuginfod is missing; run packaging/quickstart.sh build])])
AC_CHECK_HEADER([curl/curl.h], [],
                [AC_MSG_ERROR([libcurl is missing; run packaging/quickstart.sh build])])
AC_CHECK_LIB([resolv], [__b64_pton], [COMMON_LIBS="$COMMON_LIBS -lresolv"])
AC_CHECK_LIB([Zydis], [ZydisDecoderDecodeFull], [DAEMON_LIBS="$DAEMON_LIBS -lZydis"],
             [AC_MSG_ERROR([Zydis 4 is missing; run packaging/quickstart.sh build])])
AC_CHECK_LIB([iberty], [rust_demangle_callback], [DAEMON_LIBS="$DAEMON_LIBS -liberty"],
             [AC_MSG_ERROR([libiberty is missing; run packaging/quickstart.sh build])])

AC_ARG_VAR([CLANG], [the compiler for BPF programs])
AC_ARG_VAR([BPFTOOL], [bpftool, which embeds them])
AC_ARG_VAR([PYTHON], [a Python that has pytest, for the tests])
AC_PATH_PROGS([CLANG], [clang clang-14])
AC_PATH_PROG([BPFTOOL], [bpftool], [], [$PATH:/usr/sbin:/sbin])
AC_PATH_PROG([PYTHON], [python3], [python3], [/usr/bin:$PATH])
AS_IF([test -n "$LIBBPF" && { test -z "$CLANG" || test -z "$BPFTOOL"; }],
      [AC_MSG_ERROR([clang and bpftool are missing; run packaging/quickstart.sh build, or give --without-bpf])])
AC_SUBST([MULTIARCH], [$($CC -print-multiarch)])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AS_IF([test "$enable_sanitizers" = yes],
      [SANITIZERS="-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"])
AC_SUBST([WERROR])
AC_SUBST([SANITIZERS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
