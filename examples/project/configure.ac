AC_INIT([stack], [1.0])
AM_INIT_AUTOMAKE([foreign])
AC_PROG_CC
LT_INIT([disable-static])
AC_CHECK_SIZEOF([void *])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
