AC_INIT([tamp], [0.1.0])
AC_CONFIG_SRCDIR([common/error.c])
AC_CONFIG_AUX_DIR([build-aux])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
AC_SYS_LARGEFILE
AC_CHECK_TYPE([__uint128_t], [], [AC_MSG_ERROR([tamp maps whole segments into memory, and so needs a 64-bit system])])
PKG_PROG_PKG_CONFIG

PKG_CHECK_MODULES([CORE], [libcjson libcrypto yaml-0.1])
PKG_CHECK_MODULES([FORMAT], [liblz4 libzstd libzip libisal liblzf libpcre2-8])
PKG_CHECK_MODULES([NETWORK], [libpq libcurl expat libmicrohttpd])
PKG_CHECK_MODULES([CHECK], [check], [], [AC_MSG_WARN([Check is missing: "make check" will not build])])

dnl The libraries' headers are not ours to warn about or to lint.
AC_SUBST([LIBRARY_CPPFLAGS], [`echo " $CORE_CFLAGS $FORMAT_CFLAGS $NETWORK_CFLAGS" | sed 's/ -I/ -isystem /g'`])

TAMP_CFLAGS="-std=c11 -pthread -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wstrict-prototypes"
TAMP_CFLAGS="$TAMP_CFLAGS -Wmissing-prototypes -Wformat=2 -Wno-format-nonliteral -Wvla -Wundef -Wwrite-strings"
TAMP_CFLAGS="$TAMP_CFLAGS -fstack-protector-strong -fopenmp-simd"

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [TAMP_CFLAGS="$TAMP_CFLAGS -Werror" JAVA_WERROR=-Werror])

AC_ARG_WITH([sanitizers], [AS_HELP_STRING([--with-sanitizers=LIST], [for example address,undefined or thread])],
            [TAMP_CFLAGS="$TAMP_CFLAGS -fsanitize=$withval -fno-sanitize-recover=all -fno-omit-frame-pointer"])

AC_ARG_ENABLE([fault-points], [AS_HELP_STRING([--enable-fault-points], [obey TAMP_FAULT; for tests only])])
AS_IF([test "$enable_fault_points" = yes], [AC_DEFINE([TAMP_FAULT_POINTS], [1], [Obey TAMP_FAULT.])])

AC_SUBST([TAMP_CFLAGS])
AC_SUBST([JAVA_WERROR])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
