/* Preloaded into the tool, so that a test can act between the gate and a Defragment. See hold.py.
 */
#define _GNU_SOURCE
#include <curl/curl.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* If a test listens for calls to this port, waits until it hangs up. */
static void wait_for_test(long port)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    int length =
        snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "etcd-defrag-hold-%ld", port);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    char byte;

    if (connect(fd, (struct sockaddr *)&address, size) == 0)
        while (read(fd, &byte, 1) < 0 && errno == EINTR)
            continue;
    close(fd);
}

/* A static program preloads nothing, so a copy of it is linked with this file and --wrap. */
#ifdef WRAPPED
CURLcode __real_curl_easy_setopt(CURL *handle, CURLoption option, ...);
#define OUR_SETOPT __wrap_curl_easy_setopt
#define REAL_SETOPT __real_curl_easy_setopt
#else
#define OUR_SETOPT curl_easy_setopt
#define REAL_SETOPT dlsym(RTLD_NEXT, "curl_easy_setopt")
#endif

/* The parentheses keep curl's macro of this name away. Each value is as wide as a pointer. */
CURLcode(OUR_SETOPT)(CURL *handle, CURLoption option, ...)
{
    CURLcode (*real)(CURL *, CURLoption, ...) = REAL_SETOPT;
    va_list args;

    va_start(args, option);
    const char *value = va_arg(args, const char *);
    va_end(args);
    if (option == CURLOPT_URL && strcasestr(value, "maintenance/defragment"))
        wait_for_test(strtol(strrchr(value, ':') + 1, NULL, 10));
    return real(handle, option, value);
}
