// The shim must load in programs whose glibc is older than the one that it was built with.
#pragma once

// Without a version, these are null where the C library lacks them.
asm(".weak __libc_single_threaded\n.symver __libc_single_threaded, __libc_single_threaded@");
asm(".weak pthread_getcpuclockid\n.symver pthread_getcpuclockid, pthread_getcpuclockid@");
#pragma weak __libc_single_threaded
#pragma weak pthread_getcpuclockid

// Before 2.34 it is in libdl, which the shim therefore names.
#ifdef __x86_64__
asm(".symver dlsym, dlsym@GLIBC_2.2.5");
#else
asm(".symver dlsym, dlsym@GLIBC_2.17");
#endif
